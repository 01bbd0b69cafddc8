package release

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"skiff/tests/harness"
)

// script runs skiffctl in a directory of its own, and takes the server's address from a variable.
type script struct {
	t         *testing.T
	server    *harness.Server
	directory string
	variables []string
}

func newScript(t *testing.T, server *harness.Server) *script {
	return &script{t, server, t.TempDir(), []string{"ETCDCTL_ENDPOINTS=" + server.URL, "ETCDCTL_COMMAND_TIMEOUT=1m"}}
}

func (s *script) start(input string, arguments ...string) *harness.Process {
	cmd := exec.Command(harness.Built(s.t, "skiffctl"), arguments...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.directory, s.variables, strings.NewReader(input)
	return harness.Spawn(s.t, cmd)
}

// prints requires success, and output that matches.
func (s *script) prints(line, want string) []string {
	s.t.Helper()
	return matches(s.t, line, s.start("", strings.Fields(line)...).Succeed(), want)
}

// streams is prints for a command that does not end.
func (s *script) streams(line, last, want string) {
	s.t.Helper()
	run := s.start("", strings.Fields(line)...)
	run.Await(last)
	run.Kill()
	matches(s.t, line, run.Stdout.String(), want)
}

func (s *script) exits(line string, code int) {
	s.t.Helper()
	run := s.start("", strings.Fields(line)...)
	harness.Equal(s.t, "the exit code of "+line, run.Wait(), code)
	harness.Equal(s.t, "the output of "+line, run.Stdout.String(), "")
}

func TestKeyCommandsOf010(t *testing.T) {
	t.Parallel()
	s := newScript(t, harness.Start(t, harness.Skiffd))
	const a2 = `{"key":"YQ==","create_revision":2,"mod_revision":3,"version":2,"value":"Mg=="}`
	s.prints("put a 1", "OK\n")
	s.prints("put a 2 --prev-kv", "OK\na\n1\n")
	s.prints("put a 9 --prev-kv --ignore-lease -w json", `{"header":{"revision":4},"prev_kv":`+a2+`}`)
	s.prints("put a --ignore-value -w table", "OK\n")
	s.prints("put -- b -5", "OK\n")
	harness.Equal(t, "a put from standard input", s.start("in", "put", "ab").Succeed(), "OK\n")

	s.prints("get a", "a\n9\n")
	s.prints("get a --consistency linearizable --dial-timeout 5", "a\n9\n")
	s.prints("get a --consistency serializable --dial-timeout 0", "a\n9\n")
	s.prints("get absent", "")
	s.prints("get a b --consistency s", "a\n9\nab\nin\n")
	s.prints("get a --prefix --keys-only --consistency=l", "a\n\nab\n\n")
	s.prints("get ab --from-key --print-value-only --write-out simple", "in\n-5\n")
	s.prints("get a --from-key --count-only", "3\n")
	s.prints("get a --from-key --count-only -w table", "3\n")
	s.prints("get a --from-key --count-only -w json", `{"count":3}`)
	s.prints("get a --rev 3 -w=json", `{"header":{"revision":7},"kvs":[`+a2+`],"count":1}`)
	s.prints("get a --prefix --limit 1 --write-out=json", `{"kvs":[{"key":"YQ=="}],"more":true,"count":2}`)
	s.prints("get absent -wjson", `{"header":{"revision":7},"count":0}`)
	s.prints("-w table get a", "KEY VERSION CREATED MODIFIED LEASE VALUE\na 4 2 5 - 9\n")
	for by, first := range map[string]string{"KEY": "b", "VERSION": "a", "create": "ab", "MODIFY": "ab", "VALUE": "ab"} {
		s.prints("get a --from-key --keys-only --limit 1 --order DESCEND --sort-by "+by, first+"\n\n")
	}
	s.prints("get a --from-key --keys-only --limit 1 --order ascend --sort-by VALUE", "b\n\n")
	s.prints("get a --from-key --keys-only --limit 1 --order NONE", "a\n\n")

	s.prints("del b --from-key --prev-kv", "1\nb\n-5\n")
	s.prints("del ab ac --prev-kv -w json", `{"header":{"revision":9},"deleted":1,"prev_kvs":[{"key":"YWI=","value":"aW4="}]}`)
	s.prints("del absent --prefix", "0\n")
	s.prints("del absent -w json", `{"deleted":0}`)

	s.streams("watch b --rev 6 --prev-kv", "-5\nb\n\n", "PUT\nb\n-5\nDELETE\nb\n-5\nb\n\n")
	s.streams("watch ab b --rev 9", "ab\n\n", "DELETE\nab\n\n")
	s.streams("watch ab --from-key --rev 9", "ab\n\n", "DELETE\nab\n\n")
	s.streams("watch a --prefix --rev 9 --prev-kv -w json", "\n",
		`{"Header":{"revision":9},"Events":[{"type":1,"kv":{"key":"YWI=","mod_revision":9},"prev_kv":{"value":"aW4="}}]}`)

	s.prints("compaction 3", "compacted revision 3\n")
	s.prints("compaction 4 --physical -w json", `{"header":{"revision":9},"compact_revision":4}`)
	s.exits("get a --rev 2", 1)
	s.exits("watch a --rev 2", 1)
	s.exits("compaction 2", 1)
	s.exits("get", 2)
	s.exits("get a --no-such-flag", 2)
	s.exits("no-such-command", 2)
}

func TestLeaseCommandsOf010(t *testing.T) {
	t.Parallel()
	s := newScript(t, harness.Start(t, harness.Skiffd))
	id := s.prints("lease grant 600", "lease … granted with TTL(600s)\n")[0]
	number, err := strconv.ParseInt(id, 16, 64)
	check(t, err)
	fill := strings.NewReplacer("$ID", id, "$NUMBER", fmt.Sprint(number)).Replace
	for _, step := range [][2]string{
		{"put a 1 --lease $ID", "OK\n"},
		{"get a -w json", `{"kvs":[{"lease":$NUMBER}]}`},
		{"get a -w table", "KEY VERSION CREATED MODIFIED LEASE VALUE\na 1 2 2 $ID 1\n"},
		{"lease timetolive $ID", "lease $ID granted with TTL(600s), remaining(…s)\n"},
		{"lease timetolive $ID --keys", "lease $ID granted with TTL(600s), remaining(…s), attached keys([a])\n"},
		{"lease timetolive $ID --keys -w json", `{"revision":2,"id":$NUMBER,"ttl":"…","granted-ttl":600,"keys":["YQ=="]}`},
		{"lease timetolive $ID -w json", `{"keys":[]}`},
		{"lease list", "found 1 leases\n$ID\n"},
		{"lease list -w json", `{"leases":[{"id":$NUMBER}]}`},
		{"lease keep-alive $ID --once", "lease $ID keepalived with TTL(600)\n"},
		{"lease keep-alive $ID --once -w json", `{"revision":2,"ID":$NUMBER,"TTL":600}`},
	} {
		s.prints(fill(step[0]), fill(step[1]))
	}
	s.streams("lease keep-alive "+id, "\n", fill("lease $ID keepalived with TTL(600)\n"))
	s.prints("lease revoke "+id, fill("lease $ID revoked\n"))
	s.prints("lease list -w json", `{"leases":[]}`)
	for _, command := range []string{"timetolive", "revoke", "keep-alive"} {
		s.exits("lease "+command+" "+id, 1)
	}
	s.prints("lease revoke -w json "+s.prints("lease grant 60", "lease … granted with TTL(60s)\n")[0], `{"header":{"revision":3}}`)
	s.prints("lease grant 60 -w json", `{"revision":3,"ID":"…","TTL":60}`)
}

func TestMachineIDCommandsOf010(t *testing.T) {
	t.Parallel()
	s := newScript(t, harness.Start(t, harness.Skiffd))
	const heading = "NAMESPACE ID INSTANCE STATE RENEWED WATERMARK VERSION\n"
	s.prints("machine-id acquire n a --bits 1 --safe-guard forever --stable -w json", `{"namespace":"n","machine_id":0,"instance":"a",
		"stable":true,"watermark":0,"renewed_at":"…","reserved_until":0,"released_at":null,"version":"…"}`)
	s.prints("machine-id acquire n b --bits 1 --safe-guard 1h", heading+"n 1 b held …T…Z 0 …\n")
	s.exits("machine-id acquire n c --bits 1 --safe-guard 1h", 1)
	version := s.prints("machine-id reclaim n b", heading+"n 1 b held … … …\n")[2]
	next := s.prints("machine-id renew n b --version "+version, heading+"n 1 b held … … …\n")[2]
	s.exits("machine-id renew n b --version "+version, 1)
	s.prints("machine-id release n b --watermark 9000000000000 --version "+next, heading+"n 1 b released … 9000000000000 …\n")
	s.prints("machine-id list", heading+"n 0 a held,stable … 0 …\nn 1 b released … … …\n")
	s.prints("machine-id evict n a -w table", heading+"n 0 a released … … …\n")
	s.prints("machine-id list n -w json", `[{"machine_id":0},{"machine_id":1}]`)

	held := s.start("", append(strings.Fields("machine-id hold other a --bits 2 --safe-guard 1m --reservation 1m --stable -- /bin/sh -c"),
		"echo $SKIFF_MACHINE_ID $SKIFF_WATERMARK; exit 7")...)
	harness.Equal(t, "the command's exit code", held.Wait(), 7)
	harness.Equal(t, "the command's variables", held.Stdout.String(), "0 0\n")
	s.prints("machine-id hold other -- /bin/echo unnamed", "unnamed\n")
}

func TestOperatorsCommandsOf010(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	s := newScript(t, server)
	s.prints("put a 1", "OK\n")
	s.prints("--version", "skiffctl …\n")
	s.prints("status", "Endpoint "+server.URL+"\nServer Skiff …, as etcd …\nRevision 2\nSize … …\nIn use … …\n…\nAlarms none\n…\n"+
		"Disk free … …\nCompacted to 0\nKeys 1\nLeases 0\nWatches 0\n…\nBUDGET CAPACITY ACTIVE QUEUED ADMITTED REJECTED\n"+
		"reads 1024 … … … 0\nscans 2 … … … 0\nwrites 2048 … … … 0\nliveness 4096 … … … 0\n…\n")
	s.prints("status -w json", `{"endpoint":"`+server.URL+`","etcd_version":"…","revision":2,"size_bytes":"…","in_use_bytes":"…",
		"alarms":[],"version":"…","compact_revision":0,"keys":1,"leases":0,"watches":0,"disk_free_bytes":"…","admission":[
		{"name":"reads","capacity":1024,"active":"…","queued":0,"admitted":"…","rejected":0},
		{"name":"scans"},{"name":"writes"},{"name":"liveness"}]}`)

	s.prints("snapshot save one.db", "Snapshot saved at one.db\n")
	s.prints("snapshot save one.db -w json", `{"file":"one.db"}`)
	for _, format := range []string{"simple", "table"} {
		s.prints("snapshot status one.db -w "+format, "HASH REVISION KEYS LEASES SIZE\n… 2 1 0 … KiB\n")
	}
	s.prints("snapshot status one.db -w json", `{"hash":"…","revision":2,"totalKey":1,"totalSize":"…","leases":0}`)
	s.prints("snapshot restore one.db --data-dir first --skip-hash-check", "restored 1 keys at revision 2 to first\n")
	s.prints("snapshot restore one.db --data-dir second --bump-revision 10 --mark-compacted --machine-id-hold-off 1s -w json",
		`{"revision":12,"keys":1}`)
	s.exits("snapshot restore one.db --data-dir first", 1)
	s.exits("snapshot status absent.db", 1)

	s.prints("verify --data-dir first", "sound: 1 keys at revision 2\n")
	s.prints("verify --data-dir second -w json", `{"revision":12,"keys":1}`)
	s.exits("verify --data-dir absent", 1)
	s.prints("salvage --data-dir first --to third",
		"nothing was found to be lost\ncopied 1 keys to third, now at revision 1000000002, without their history\n")
	s.prints("salvage --data-dir first fourth --bump-revision 5 --machine-id-hold-off 1s -w json", `{"revision":7,"keys":1,"losses":[]}`)
}

func TestConnectionFlagsOf010(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	user := authority.Issue("user")
	server := harness.StartTLS(t, harness.Skiffd, authority.ClientConfig(user),
		append(authority.Issue("server").ServerFlags(), "--trusted-ca-file", authority.CertFile, "--bcrypt-cost=4")...)
	client, ctx := server.Client(), harness.Context(t)
	_, err := client.UserAdd(ctx, "root", "sesame")
	check(t, err)
	_, err = client.UserGrantRole(ctx, "root", "root")
	check(t, err)
	_, err = client.AuthEnable(ctx)
	check(t, err)

	s := newScript(t, server)
	plain := s.variables
	s.variables = []string{}
	flags := fmt.Sprintf("--endpoints %s,%s --command-timeout 1m --dial-timeout 1m --cacert %s --cert %s --key %s ",
		server.URL, server.Address(), authority.CertFile, user.CertFile, user.KeyFile)
	s.prints(flags+"put a 1 --user root:sesame", "OK\n")
	s.prints("get a "+flags+"--user root --password sesame", "a\n1\n")
	s.exits(flags+"get a --user root:wrong", 1)
	s.variables = slices.Concat(plain, []string{"ETCDCTL_CACERT=" + authority.CertFile, "ETCDCTL_CERT=" + user.CertFile,
		"ETCDCTL_KEY=" + user.KeyFile, "ETCDCTL_USER=root", "ETCDCTL_PASSWORD=sesame"})
	s.prints("get a", "a\n1\n")
	s.exits("get a --password wrong", 1)
}

package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"skiff/tests/harness"
)

// Each gets a server of its own, in the same state.
func TestSkiffctlPrintsWhatEtcdctlDoes(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.Start(t, harness.Skiffd), harness.Start(t, harness.Skiffd)
	headers := regexp.MustCompile(`"(cluster_id|member_id)":\d+,|,"raft_term":\d+`)
	for _, line := range []string{
		"put a 1", "put b 2", "put b 3 --prev-kv", "put -- c -4", "put ba 5 -w json", "put a 6 --prev-kv -w=json",
		"put a --ignore-value", "put d ++", "get d --consistency=s", "get a", "get absent", "get a c", "get b --prefix", "get b --from-key --limit=2 -w json",
		"get b --rev 3 --print-value-only", "get b --prefix --keys-only", "get a z --sort-by=MODIFY --order=descend",
		"del b --prefix --prev-kv", "del a z -w json", "del absent", "compaction 3", "lease list",
	} {
		words := strings.Fields(line)
		equal(t, line, ours.Skiffctl(words...).Succeed(), headers.ReplaceAllString(theirs.Etcdctl(words...).Succeed(), ""))
	}
}

func TestSkiffctlLeasesAndWatches(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	id := strings.Fields(s.Skiffctl("lease", "grant", "600").Succeed())[1]
	put := exec.Command(harness.Built(t, "skiffctl"), "put", "k", "--lease", id)
	put.Env, put.Stdin = []string{"ETCDCTL_ENDPOINTS=" + absentSocket(t) + "," + s.URL}, strings.NewReader("two\nlines")
	harness.Spawn(t, put).Succeed()
	watcher := s.Skiffctl("watch", "", "--prefix", "--rev=1", "--prev-kv")
	watcher.Await("PUT\nk\ntwo\nlines\n")

	contains(t, s.Skiffctl("get", "k", "-w", "table").Succeed(), "KEY  VERSION", id+`  two\x0alines`)
	contains(t, s.Skiffctl("lease", "timetolive", id, "--keys").Succeed(), "granted with TTL(600s)", "attached keys([k])")
	equal(t, "the list", s.Skiffctl("lease", "list").Succeed(), s.Etcdctl("lease", "list").Succeed())
	equal(t, "a renewal", s.Skiffctl("lease", "keep-alive", "--once", id).Succeed(), s.Etcdctl("lease", "keep-alive", "--once", id).Succeed())

	s.Kill()
	s.Restart()
	s.Skiffctl("lease", "revoke", id).Succeed()
	watcher.Await("PUT\nk\ntwo\nlines\nDELETE\nk\ntwo\nlines\nk\n\n")
	s.Skiffctl("lease", "keep-alive", id).Fail("lease not found")
	s.Skiffctl("lease", "revoke", "xyz").Fail("hexadecimal")
	s.Skiffctl("watch", "a", "--", "sync").Fail("runs no command")
	s.Skiffctl("get", "a", "b", "--prefix").Fail("only one of")
}

func TestSkiffctlStatus(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	s.Skiffctl("put", "a", "1").Succeed()
	status := decode[struct {
		Revision, Keys int
		Admission      []struct {
			Name     string
			Admitted int
		}
	}](t, s.Skiffctl("status", "-w", "json"))
	if status.Revision != 2 || status.Keys != 1 || status.Admission[2].Name != "writes" || status.Admission[2].Admitted != 1 {
		t.Errorf("got %+v", status)
	}
	contains(t, s.Skiffctl("status").Succeed(), "Keys          1\n", "BUDGET    CAPACITY")
	contains(t, harness.Start(t, harness.Etcd).Skiffctl("status").Succeed(), "Server    etcd 3.7")
}

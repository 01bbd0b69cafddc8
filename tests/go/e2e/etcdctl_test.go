package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"skiff/tests/harness"
)

// prints runs etcdctl, and requires it to succeed with exactly these lines.
func prints(t *testing.T, server *harness.Server, command string, lines ...string) {
	t.Helper()
	got := server.Etcdctl(strings.Fields(command)...).Succeed()
	equal(t, "etcdctl "+command, strings.TrimSpace(got), strings.Join(lines, "\n"))
}

func TestEtcdctlKeys(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	prints(t, s, "put fruit/a apple", "OK")
	prints(t, s, "put fruit/b banana", "OK")
	prints(t, s, "put fruit/a apricot --prev-kv", "OK", "fruit/a", "apple")
	prints(t, s, "get fruit/a", "fruit/a", "apricot")
	prints(t, s, "get fruit/a --rev 2", "fruit/a", "apple")
	prints(t, s, "get fruit/ --prefix", "fruit/a", "apricot", "fruit/b", "banana")
	prints(t, s, "get fruit/ --prefix --order DESCEND --limit 1", "fruit/b", "banana")
	prints(t, s, "get fruit/ --prefix --keys-only", "fruit/a", "", "fruit/b")
	prints(t, s, "get missing")
	prints(t, s, "del missing", "0")
	prints(t, s, "del fruit/a --prev-kv", "1", "fruit/a", "apricot")
	prints(t, s, "del fruit/ --prefix", "1")
	prints(t, s, "get fruit/ --prefix")
	s.Etcdctl("put", "", "value").Fail("etcdserver: key is not provided")
}

func TestEtcdctlTxn(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	swap := func() []string {
		cmd := s.EtcdctlCommand("txn")
		cmd.Stdin = strings.NewReader("value(\"owner\") = \"ann\"\n\nput owner bob\nput moved yes\n\nget owner\n\n")
		return strings.Fields(harness.Spawn(t, cmd).Succeed())
	}
	prints(t, s, "put owner ann", "OK")
	equal(t, "the first swap", swap(), []string{"SUCCESS", "OK", "OK"})
	equal(t, "the second swap", swap(), []string{"FAILURE", "owner", "bob"})
	prints(t, s, "get moved --rev 3", "moved", "yes")
}

func TestEtcdctlWatch(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	prints(t, s, "put w/a past", "OK")
	watcher := s.Etcdctl("watch", "w/", "--prefix", "--rev", "1", "--prev-kv")
	watcher.Await("past\n")
	prints(t, s, "put elsewhere unseen", "OK")
	prints(t, s, "del w/a", "1")
	prints(t, s, "put w/b present", "OK")
	watcher.Await("present\n")
	equal(t, "events", watcher.Stdout.String(), "PUT\nw/a\npast\nDELETE\nw/a\npast\nw/a\n\nPUT\nw/b\npresent\n")
}

func TestEtcdctlCompaction(t *testing.T) {
	t.Parallel()
	const compacted = "etcdserver: mvcc: required revision has been compacted"
	s := harness.Start(t, harness.Skiffd)
	for _, value := range []string{"two", "three", "four"} {
		prints(t, s, "put key "+value, "OK")
	}
	prints(t, s, "compaction 3", "compacted revision 3")
	prints(t, s, "get key --rev 3", "key", "three")
	s.Etcdctl("get", "key", "--rev", "2").Fail(compacted)
	s.Etcdctl("watch", "key", "--rev", "2").Fail(compacted)
	s.Etcdctl("compaction", "3").Fail(compacted)
	s.Etcdctl("compaction", "99").Fail("etcdserver: mvcc: required revision is a future revision")
	prints(t, s, "compaction 4 --physical", "compacted revision 4")
	prints(t, s, "get key", "key", "four")
}

func TestEtcdctlLease(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	granted := s.Etcdctl("lease", "grant", "600").Succeed()
	match := regexp.MustCompile(`^lease (\w+) granted with TTL\(600s\)`).FindStringSubmatch(granted)
	if match == nil {
		t.Fatalf("lease grant printed %q", granted)
	}
	id := match[1]

	prints(t, s, "put held yes --lease "+id, "OK")
	prints(t, s, "lease list", "found 1 leases", id)
	contains(t, s.Etcdctl("lease", "timetolive", id, "--keys").Succeed(),
		"granted with TTL(600s), remaining(", "attached keys([held])")
	prints(t, s, "lease keep-alive --once "+id, "lease "+id+" keepalived with TTL(600)")
	keeper := s.Etcdctl("lease", "keep-alive", id)
	keeper.Await("keepalived with TTL(600)")
	keeper.Kill()

	prints(t, s, "lease revoke "+id, "lease "+id+" revoked")
	prints(t, s, "get held")
	prints(t, s, "lease list", "found 0 leases")
	prints(t, s, "lease timetolive "+id, "lease "+id+" already expired")
	prints(t, s, "lease keep-alive "+id, "lease "+id+" expired or revoked.")
	s.Etcdctl("lease", "revoke", id).Fail("etcdserver: requested lease not found")
	s.Etcdctl("put", "held", "no", "--lease", id).Fail("etcdserver: requested lease not found")
}

func TestEtcdctlLock(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	client := s.Client()
	holder := s.Etcdctl("lock", "door")
	holder.Await("door/")

	waiter := s.Etcdctl("lock", "door", "echo", "entered")
	harness.Eventually(t, "the waiter to queue", func() bool { return len(contents(t, client, "door/")) == 2 })
	prints(t, s, "lock window echo another lock", "another lock")
	equal(t, "the waiter's output while the lock is held", waiter.Stdout.String(), "")

	holder.Signal(syscall.SIGINT)
	holder.Succeed()
	equal(t, "the waiter's output", waiter.Succeed(), "entered\n")
	equal(t, "keys left", contents(t, client, "door/"), map[string]string{})
}

func TestEtcdctlDescribesTheMember(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd, "--name", "solo")
	contains(t, s.Etcdctl("member", "list").Succeed(), "started, solo, ", s.URL)
	contains(t, s.Etcdctl("endpoint", "status").Succeed(), s.URL, ", true, false, ")
	s.Etcdctl("endpoint", "health").Succeed()
}

// Package patroni runs Patroni and PostgreSQL, with Skiff where they expect etcd.
package patroni

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"skiff/tests/harness"
)

// The TTL is the least that Patroni takes.
const configuration = `
scope: demo
name: %[1]s
restapi: {listen: "%[2]s", connect_address: "%[2]s"}
etcd3: {host: "%[3]s"}
bootstrap:
  dcs: {ttl: 20, loop_wait: 1, retry_timeout: 9}
  initdb: [no-sync, {auth: trust}]
postgresql:
  listen: "%[4]s"
  connect_address: "%[4]s"
  data_dir: "%[5]s/data"
  pgpass: "%[5]s/pgpass"
  bin_dir: "%[6]s"
  authentication: {superuser: {username: postgres}, replication: {username: replicator}}
  parameters: {unix_socket_directories: "%[5]s", fsync: "off", shared_buffers: 16MB}
watchdog: {mode: "off"}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func address(url string) string { return strings.TrimPrefix(url, "http://") }

// postgresPrograms is where Debian keeps them, off the PATH.
func postgresPrograms(t *testing.T) string {
	found := must(filepath.Glob("/usr/lib/postgresql/*/bin/initdb"))
	if len(found) == 0 {
		t.Fatal("PostgreSQL is not installed (tools/test --long installs it)")
	}
	return filepath.Dir(found[len(found)-1])
}

// member is a Patroni and its PostgreSQL.
type member struct {
	t              *testing.T
	name, home     string
	postgresqlPort string
	patroni        *harness.Process
}

func startMember(t *testing.T, name string, store *harness.Server) *member {
	// Not t.TempDir(), whose parent no other user may enter.
	m := &member{t: t, name: name, home: must(os.MkdirTemp("", "skiff-patroni-"))}
	t.Cleanup(func() { os.RemoveAll(m.home) })
	listen := address(harness.FreeURL(t))
	_, m.postgresqlPort, _ = strings.Cut(listen, ":")
	file := filepath.Join(m.home, "patroni.yml")
	if err := os.WriteFile(file, fmt.Appendf(nil, configuration,
		name, address(harness.FreeURL(t)), address(store.URL), listen, m.home, postgresPrograms(t)), 0o644); err != nil {
		t.Fatal(err)
	}

	command := exec.Command("patroni", file)
	command.Dir, command.Env = m.home, []string{"PATH=/usr/bin:/bin", "HOME=" + m.home}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		account := must(user.Lookup("postgres"))
		uid, gid := must(strconv.Atoi(account.Uid)), must(strconv.Atoi(account.Gid))
		if err := os.Chown(m.home, uid, gid); err != nil {
			t.Fatal(err)
		}
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	}
	m.patroni = harness.Spawn(t, command)
	t.Cleanup(func() {
		m.kill()
		if t.Failed() {
			t.Logf("%s logged:\n%s%s", name, &m.patroni.Stdout, &m.patroni.Stderr)
		}
	})
	return m
}

// kill gives Patroni no chance to resign, and then ends the PostgreSQL that it leaves behind.
func (m *member) kill() {
	m.patroni.Signal(syscall.SIGKILL)
	if text, err := os.ReadFile(filepath.Join(m.home, "data/postmaster.pid")); err == nil {
		line, _, _ := strings.Cut(string(text), "\n")
		if pid, _ := strconv.Atoi(line); pid > 0 {
			_ = syscall.Kill(pid, syscall.SIGQUIT) // It stops at once, and takes its children along.
		}
	}
	m.patroni.Wait()
}

// query gives what psql prints, even if that is an error.
func (m *member) query(sql string) string {
	output, err := exec.CommandContext(harness.Context(m.t), filepath.Join(postgresPrograms(m.t), "psql"),
		"-XAt", "-h", "127.0.0.1", "-p", m.postgresqlPort, "-U", "postgres", "-c", sql).CombinedOutput()
	return cmp.Or(strings.TrimSpace(string(output)), fmt.Sprint(err))
}

func (m *member) await(sql, want string) {
	m.t.Helper()
	harness.Eventually(m.t, fmt.Sprintf("%s to answer %q with %q", m.name, sql, want), func() bool {
		time.Sleep(200 * time.Millisecond)
		return m.query(sql) == want
	})
}

func TestPatroniElectsALeaderAndFailsOver(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a lease of 20 seconds")
	}
	store := harness.Start(t, harness.Skiffd)
	client := store.Client()
	leaderKey := func() string {
		if kvs := must(client.Get(harness.Context(t), "/service/demo/leader")).Kvs; len(kvs) > 0 {
			return string(kvs[0].Value)
		}
		return ""
	}

	leader, replica := startMember(t, "one", store), startMember(t, "two", store)
	harness.Eventually(t, "a leader", func() bool { return leaderKey() != "" })
	if leaderKey() == replica.name {
		leader, replica = replica, leader
	}
	leader.await("create table t as select 1 as n", "SELECT 1")
	replica.await("select sum(n), pg_is_in_recovery() from t", "1|t")

	// A crash of the store costs nobody their place.
	store.Kill()
	store.Restart()
	revision := must(client.Get(harness.Context(t), "/")).Header.Revision
	leader.await("insert into t values (2)", "INSERT 0 1")
	replica.await("select sum(n), pg_is_in_recovery() from t", "3|t")
	harness.Eventually(t, "Patroni to write again", func() bool {
		return must(client.Get(harness.Context(t), "/")).Header.Revision > revision
	})
	if got := leaderKey(); got != leader.name {
		t.Fatalf("after the store's restart the leader is %q, not %s", got, leader.name)
	}

	leader.kill()
	killed := time.Now()
	replica.await("insert into t values (4)", "INSERT 0 1")
	t.Logf("%s took over from %s in %v", replica.name, leader.name, time.Since(killed).Round(time.Second))
	if key, sum := leaderKey(), replica.query("select sum(n) from t"); key != replica.name || sum != "7" {
		t.Errorf("the leader is %q and the sum %s; want %s and 7", key, sum, replica.name)
	}
}

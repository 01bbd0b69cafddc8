package release

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// Lease 7 was granted for an hour, and had no more than this left when its store was stopped.
const usedLeaseSeconds = 3595

func secondsLeft(t *testing.T, server *harness.Server) int64 {
	t.Helper()
	return decode[struct{ TTL int64 }](t, asRoot(t, server, "lease timetolive 7 -w json")).TTL
}

// prepare returns a server that has not started, and has no data directory yet.
func prepare(t *testing.T, flags ...string) *harness.Server {
	return harness.Prepare(t, harness.Skiffd, harness.FreeURL(t), flags...)
}

func open(t *testing.T, store string, flags ...string) *harness.Server {
	t.Helper()
	server := prepare(t, flags...)
	check(t, os.CopyFS(server.DataDir, os.DirFS(store)))
	harness.Run(t, "skiffctl", "verify", "--data-dir", server.DataDir).Succeed()
	server.Restart()
	return server
}

// carriesOn changes a store that came from a fixture. The old data and the new must both outlast a
// crash, a stop and a compaction.
func carriesOn(t *testing.T, server *harness.Server) {
	t.Helper()
	root, reader, ctx := logIn(t, server, "root", "sesame"), logIn(t, server, "reader", "open"), harness.Context(t)
	_, err := reader.Get(ctx, "a")
	check(t, err)
	_, err = reader.Get(ctx, "large")
	harness.Equal(t, "a read beyond the role", err, rpctypes.ErrPermissionDenied)
	before := describe(t, server)

	_, err = root.AlarmDisarm(ctx, &clientv3.AlarmMember{})
	check(t, err)
	harness.Put(t, root, "a", "later")
	harness.Put(t, root, "new", "n", clientv3.WithLease(8))
	harness.Equal(t, "the keys deleted", asRoot(t, server, "del long"), "1\n")
	asRoot(t, server, "lease revoke 7")
	harness.Equal(t, "the revoked lease's keys", asRoot(t, server, "get leased/ --prefix"), "")
	for i, instance := range []string{"stable", "held", "newcomer"} {
		record := acquire(t, server, instance, "forever")
		if record.MachineID != int64(i) || record.Watermark == 0 {
			t.Errorf("%s should get machine id %d and its watermark, but got %+v", instance, i, record)
		}
	}
	after := describe(t, server)
	includes(t, "lost by writing", after, without(before, "revision", "key", "lease", "alarm", "machine-id"))

	server.Kill()
	server.Restart()
	holds(t, server, after)

	root = logIn(t, server, "root", "sesame")
	status, err := root.Status(ctx, server.URL)
	check(t, err)
	_, err = root.Compact(ctx, status.Header.Revision, clientv3.WithCompactPhysical())
	check(t, err)
	server.Stop()
	harness.Run(t, "skiffctl", "verify", "--data-dir", server.DataDir).Succeed()
	server.Restart()
	holds(t, server, after, "revision", "past", "event")
}

func TestStoresOpenWholeAndCarryOn(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"stopped", "killed", "restored"} {
		forEach(t, name, func(t *testing.T, store string) {
			server := open(t, store)
			left := secondsLeft(t, server)
			if left < 3500 || name == "stopped" && left > usedLeaseSeconds {
				t.Errorf("the lease has %d seconds left", left)
			}
			holds(t, server, readLines(t, store+".txt"))
			carriesOn(t, server)
		})
	}
}

func TestStoresKeepTheTimesOfTheirRevisions(t *testing.T) {
	t.Parallel()
	forEach(t, "earlier-time.txt", func(t *testing.T, path string) {
		for _, name := range []string{"stopped", "killed"} {
			server := open(t, filepath.Join(filepath.Dir(path), name))
			harness.Equal(t, name, asRoot(t, server, "get a --at "+readLines(t, path)[0]), "a\n3\n")
		}
	})
}

func TestSnapshotsRestoreWhole(t *testing.T) {
	t.Parallel()
	forEach(t, "snapshot.db.gz", func(t *testing.T, path string) {
		packed, err := os.Open(path)
		check(t, err)
		defer packed.Close()
		unpacker, err := gzip.NewReader(packed)
		check(t, err)
		plain, err := io.ReadAll(unpacker)
		check(t, err)
		file := filepath.Join(t.TempDir(), "snapshot.db")
		check(t, os.WriteFile(file, plain, 0o600))

		server := prepare(t)
		harness.Run(t, "skiffctl", "snapshot", "restore", file, "--data-dir", server.DataDir).Succeed()
		server.Restart()
		// A restored store is a new member, with no shortage of space.
		holds(t, server, readLines(t, strings.Replace(path, "snapshot.db.gz", "stopped.txt", 1)), "member", "alarm")
		carriesOn(t, server)
	})
}

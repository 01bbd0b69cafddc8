//go:build record

package release

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// TestRecord writes testdata/VERSION with the programs under test. Beside each store it puts that
// release's own description of it. CONTRIBUTING.md has the command.
func TestRecord(t *testing.T) {
	if host, _ := os.Hostname(); host != "localhost" {
		t.Fatal("RocksDB writes the host's name into its files, so it must be localhost")
	}
	version := strings.Fields(harness.Run(t, "skiffd", "--version").Succeed())[1]
	r := recorder{t, filepath.Join("testdata", version)}
	check(t, os.Mkdir(r.folder, 0o755)) // A release's fixtures are never written again.

	fresh := startForMetrics(t)
	r.write("metrics.txt", describeMetrics(t, fresh)...)
	r.write("services.txt", describeServices(t, fresh)...)

	flags := []string{"--bcrypt-cost=4", "--initial-cluster-token=recorded"}
	archive := filepath.Join(t.TempDir(), "archive")
	hasBackup := version != "0.1.0"
	if hasBackup {
		flags = append(flags, "--backup-to", archive)
	}
	awaitBackup := func(server *harness.Server) {
		harness.Eventually(t, "the backup", func() bool { return !hasBackup || server.Metric("skiff_backup_lag_seconds") == 0 })
	}
	server := harness.Start(t, harness.Skiffd, flags...)
	awaitBackup(server)
	r.addUsers(server.Client())
	r.addKeys(server)
	if hasBackup {
		r.write("earlier.txt", describe(t, server)...)
		awaitBackup(server)
		list := decode[struct {
			Timelines []struct {
				Restorable []struct{ To struct{ Time string } }
			}
		}](t, harness.Run(t, "skiffctl", "backup", "list", archive, "-w", "json").Succeed())
		r.write("earlier-time.txt", list.Timelines[0].Restorable[0].To.Time)
		time.Sleep(10 * time.Millisecond)
	}
	root := logIn(t, server, "root", "sesame")
	harness.Put(t, root, "a", "just too late")

	// The restart moves all that into tables. What follows is only in the write-ahead log.
	server.Stop()
	server.Restart()
	root = logIn(t, server, "root", "sesame")
	harness.Put(t, root, "a", "after a restart")
	harness.Put(t, root, "large", strings.Repeat("9876543210", 200))
	asRoot(t, server, "del short")
	awaitBackup(server)
	r.keep("killed", server, server.Kill)

	server.Restart()
	awaitBackup(server)
	root = logIn(t, server, "root", "sesame")
	harness.Put(t, root, "a", "after a crash")
	status, err := root.Status(harness.Context(t), server.URL)
	check(t, err)
	_, err = pb.NewMaintenanceClient(root.ActiveConnection()).Alarm(harness.Context(t),
		&pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: status.Header.MemberId, Alarm: pb.AlarmType_NOSPACE})
	check(t, err)
	harness.Eventually(t, "the lease to run down", func() bool { return secondsLeft(t, server) <= usedLeaseSeconds })
	r.saveSnapshot(server)
	r.keep("stopped", server, server.Stop)
	if !hasBackup {
		return
	}

	heir := harness.Start(t, harness.Skiffd, append(flags, "--restore-if-empty")...)
	awaitBackup(heir)
	asRoot(t, heir, "alarm disarm")
	asRoot(t, heir, "put a on-the-second-timeline")
	r.keep("restored", heir, heir.Stop)
	check(t, os.CopyFS(filepath.Join(r.folder, "archive"), os.DirFS(archive)))
}

type recorder struct {
	t      *testing.T
	folder string
}

func (r recorder) write(name string, lines ...string) {
	check(r.t, os.WriteFile(filepath.Join(r.folder, name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// keep describes a server, ends it, and copies the files that hold its data.
func (r recorder) keep(name string, server *harness.Server, end func()) {
	r.write(name+".txt", describe(r.t, server)...)
	end()
	for _, pattern := range []string{"RESERVE", "db/LOCK", "db/LOG*", "db/OPTIONS-*"} {
		paths, err := filepath.Glob(filepath.Join(server.DataDir, pattern))
		check(r.t, err)
		for _, path := range paths {
			check(r.t, os.Remove(path))
		}
	}
	check(r.t, os.CopyFS(filepath.Join(r.folder, name), os.DirFS(server.DataDir)))
}

func (r recorder) saveSnapshot(server *harness.Server) {
	file := filepath.Join(r.t.TempDir(), "snapshot.db")
	asRoot(r.t, server, "snapshot save "+file)
	plain, err := os.ReadFile(file)
	check(r.t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(plain)
	check(r.t, err)
	check(r.t, packer.Close())
	check(r.t, os.WriteFile(filepath.Join(r.folder, "snapshot.db.gz"), packed.Bytes(), 0o644))
}

func (r recorder) succeeds(_ any, err error) {
	r.t.Helper()
	check(r.t, err)
}

func (r recorder) addUsers(client *clientv3.Client) {
	ctx := harness.Context(r.t)
	for _, user := range [][2]string{{"root", "sesame"}, {"reader", "open"}} {
		r.succeeds(client.UserAdd(ctx, user[0], user[1]))
		r.succeeds(client.RoleAdd(ctx, user[0]))
		r.succeeds(client.UserGrantRole(ctx, user[0], user[0]))
	}
	r.succeeds(client.UserAddWithOptions(ctx, "certified", "", &clientv3.UserAddOptions{NoPassword: true}))
	r.succeeds(client.RoleGrantPermission(ctx, "reader", "a", "", clientv3.PermissionType(clientv3.PermRead)))
	r.succeeds(client.RoleGrantPermission(ctx, "reader", "in/", "in0", clientv3.PermissionType(clientv3.PermWrite)))
	r.succeeds(client.RoleGrantPermission(ctx, "reader", "z", "\x00", clientv3.PermissionType(clientv3.PermReadWrite)))
	r.succeeds(client.AuthEnable(ctx))
}

func (r recorder) addKeys(server *harness.Server) {
	t, ctx := r.t, harness.Context(r.t)
	root := logIn(t, server, "root", "sesame")
	harness.Put(t, root, "untouched", "since before the floor")
	harness.Put(t, root, "forgotten", "f")
	r.succeeds(root.Delete(ctx, "forgotten"))
	harness.Put(t, root, "a", "1")
	floor := harness.Put(t, root, "a", "2")
	harness.Put(t, root, "a", "3")
	harness.Put(t, root, "\x00\xff", "\xff\x00")
	harness.Put(t, root, "empty", "")
	// Format 1 keeps a second copy of a value of up to 512 bytes.
	harness.Put(t, root, "short", strings.Repeat("s", 512))
	harness.Put(t, root, "long", strings.Repeat("l", 513))
	harness.Put(t, root, "large", strings.Repeat("0123456789", 10000))
	r.succeeds(root.Txn(ctx).Then(clientv3.OpPut("in/2", "x"), clientv3.OpPut("in/1", "y"), clientv3.OpPut("in/3", "z")).Commit())
	r.succeeds(root.Delete(ctx, "in/1", clientv3.WithRange("in/3")))
	harness.Put(t, root, "in/1", "again")
	r.succeeds(root.Compact(ctx, floor, clientv3.WithCompactPhysical()))

	for id := range int64(3) {
		r.succeeds(pb.NewLeaseClient(root.ActiveConnection()).LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: 7 + id, TTL: 3600 * (id + 1)}))
		harness.Put(t, root, fmt.Sprint("leased/", id), "l", clientv3.WithLease(clientv3.LeaseID(7+id)))
	}
	harness.Put(t, root, "leased/1", "moved", clientv3.WithLease(7))
	r.succeeds(root.Revoke(ctx, 9))

	acquire(t, server, "stable", "forever --stable")
	acquire(t, server, "held", "forever")
	acquire(t, server, "released", "forever")
	asRoot(t, server, "machine-id release orders released")
}

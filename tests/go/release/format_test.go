package release

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// The first release wrote testdata/format-1, and was then killed, so revisions from 11 on and the
// auth switch are only in its write-ahead log. Every release must open it as it is: never write it
// again.
func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	server, ctx := harness.Start(t, harness.Skiffd), harness.Context(t)
	server.Stop()
	check(t, os.RemoveAll(server.DataDir))
	check(t, os.CopyFS(server.DataDir, os.DirFS("testdata/format-1")))
	contains(t, harness.Run(t, "skiffctl", "verify", "--data-dir", server.DataDir).Succeed(), "at revision 13")
	server.Restart()

	_, err := server.Client().Get(ctx, "a")
	harness.Equal(t, "a read without a user", err, rpctypes.ErrUserEmpty)
	logIn := func(user, password string) *clientv3.Client {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.URL}, Username: user, Password: password})
		check(t, err)
		t.Cleanup(func() { client.Close() })
		return client
	}
	root, reader := logIn("root", "sesame"), logIn("reader", "open")
	_, err = reader.Get(ctx, "large")
	harness.Equal(t, "a read beyond the role", err, rpctypes.ErrPermissionDenied)
	old, err := reader.Get(ctx, "a", clientv3.WithRev(5))
	check(t, err)
	harness.Equal(t, "a at the floor", string(old.Kvs[0].Value), "2")
	_, err = reader.Get(ctx, "a", clientv3.WithRev(4))
	harness.Equal(t, "a below the floor", err, rpctypes.ErrCompacted)

	var keys []string
	all, err := root.Get(ctx, "", clientv3.WithPrefix())
	check(t, err)
	for _, kv := range all.Kvs {
		if !strings.HasPrefix(string(kv.Key), "/skiff/") {
			keys = append(keys, fmt.Sprintf("%s=%s, version %d, %d to %d", kv.Key, kv.Value, kv.Version, kv.CreateRevision, kv.ModRevision))
		}
	}
	harness.Equal(t, "the keys", keys, []string{
		"\x00\xff=\xff\x00, version 1, 8 to 8",
		"a=3, version 3, 3 to 6",
		"large=" + strings.Repeat("0123456789", 100) + ", version 1, 7 to 7",
		"last=only in the write-ahead log, version 1, 13 to 13",
		"leased=l, version 1, 9 to 9",
	})
	harness.Equal(t, "the term", all.Header.RaftTerm, 4)

	var history []string
	for replies := root.Watch(ctx, "a", clientv3.WithRange("e"), clientv3.WithRev(5)); len(history) < 4; {
		for _, event := range harness.NextEvents(t, replies) {
			history = append(history, fmt.Sprintf("%d %s %s", event.Kv.ModRevision, event.Type, event.Kv.Key))
		}
	}
	harness.Equal(t, "the history", history, []string{"5 PUT a", "6 PUT a", "11 PUT deleted", "12 DELETE deleted"})

	lease, err := root.TimeToLive(ctx, 7, clientv3.WithAttachedKeys())
	check(t, err)
	harness.Equal(t, "the lease", fmt.Sprintf("%d %s", lease.GrantedTTL, lease.Keys), "3600 [leased]")

	claim := func(instance string) machineRecord {
		return acquire(t, server, instance, "1ms")
	}
	harness.Equal(t, "a newcomer's machine id", claim("web-2").MachineID, 1)
	own := claim("web-1")
	harness.Equal(t, "the stable machine id and its watermark", []int64{own.MachineID, own.Watermark}, []int64{0, 1798217600960})
	harness.Equal(t, "the next revision", harness.Put(t, root, "new", "n"), 16)
}

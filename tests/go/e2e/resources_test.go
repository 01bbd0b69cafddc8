package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

func TestConnectionsLeaveDescriptorsForTheStore(t *testing.T) {
	t.Parallel()
	server := &harness.Server{URL: harness.FreeURL(t)}
	harness.Spawn(t, exec.Command("prlimit", "--nofile=256", harness.Built(t, "skiffd"),
		"--data-dir", t.TempDir(), "--listen-client-urls", server.URL)).Await(harness.Skiffd.Ready)
	client, err := clientv3.NewFromURL(server.URL)
	check(t, err)
	defer client.Close()
	put(t, client, "key", "")

	for range 300 {
		connection, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
		check(t, err)
		defer connection.Close()
	}
	// Enough to need new files.
	for range 40 {
		put(t, client, "key", strings.Repeat("v", 1<<20))
	}
}

func TestUnreadRepliesGiveWayWhenMemoryIsShort(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd, "--admission-memory-bytes=16MiB")
	client, ctx := server.Client(), harness.Context(t)
	for range 12 {
		stream, err := etcdserverpb.NewWatchClient(server.Client().ActiveConnection()).Watch(ctx)
		check(t, err)
		check(t, stream.Send(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{
			CreateRequest: &etcdserverpb.WatchCreateRequest{Key: []byte("large")},
		}}))
		_, err = stream.Recv()
		check(t, err)
	}
	var last int64
	for range 20 {
		// The unread events themselves may fill the budget for a while.
		harness.Eventually(t, "a put", func() bool {
			reply, err := client.Put(ctx, "large", strings.Repeat("v", 1<<20))
			if err == nil {
				last = reply.Header.Revision
			}
			return err == nil
		})
	}

	// Reading history needs half the budget free.
	events := nextEvents(t, client.Watch(ctx, "large", clientv3.WithRev(last)))
	equal(t, "the replayed revision", events[0].Kv.ModRevision, last)
}

func TestEtcdsDataDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(directory, "member", "snap"), 0o700))
	harness.Spawn(t, exec.Command(harness.Built(t, "skiffd"),
		"--data-dir", directory, "--listen-client-urls", harness.FreeURL(t))).Fail("etcd's data")
}

func TestATransactionOfVeryManyPartsIsRefused(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	// No level has more than --max-txn-ops allows.
	nest := func(txn *etcdserverpb.TxnRequest) *etcdserverpb.TxnRequest {
		op := &etcdserverpb.RequestOp{Request: &etcdserverpb.RequestOp_RequestTxn{RequestTxn: txn}}
		return &etcdserverpb.TxnRequest{Success: slices.Repeat([]*etcdserverpb.RequestOp{op}, 30)}
	}
	kv := etcdserverpb.NewKVClient(server.Client().ActiveConnection())
	large := nest(nest(nest(&etcdserverpb.TxnRequest{})))
	_, err := kv.Txn(harness.Context(t), large)
	check(t, err)
	large.Failure = large.Success
	_, err = kv.Txn(harness.Context(t), large)
	contains(t, fmt.Sprint(err), "too many operations")

	body := `{"success":[` + strings.Repeat("{},", 100_000) + "{}]}"
	contains(t, harness.Fetch(t, "POST", server.URL+"/v3/kv/txn", body).Body, "too many objects")
}

package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

func keysAndValues(kvs []*mvccpb.KeyValue) (pairs []string) {
	for _, kv := range kvs {
		pairs = append(pairs, fmt.Sprintf("%s=%s", kv.Key, kv.Value))
	}
	return pairs
}

func TestKillLosesNothingThatAWatcherSaw(t *testing.T) {
	t.Parallel()
	rounds := 20
	if testing.Short() {
		rounds = 2
	}
	server := harness.Start(t, subject())
	for round := range rounds {
		client, prefix := server.Client(), fmt.Sprint(round, "/")
		ctx, cancel := context.WithCancel(harness.Context(t))
		stream := openWatchStream(t, client)
		stream.create(&pb.WatchCreateRequest{Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix))})
		stream.expect("0: created")

		var (
			promised sync.Map // Revisions by key.
			watched  atomic.Int64
			running  sync.WaitGroup
		)
		running.Go(func() {
			for reply, err := stream.Recv(); err == nil; reply, err = stream.Recv() {
				for _, event := range reply.Events {
					promised.Store(string(event.Kv.Key), event.Kv.ModRevision)
					watched.Add(1)
				}
			}
		})
		for writer := range 16 {
			running.Go(func() {
				for i := 0; ctx.Err() == nil; i++ {
					key := fmt.Sprint(prefix, writer, "/", i)
					if reply, err := client.Put(ctx, key, ""); err == nil {
						promised.Store(key, reply.Header.Revision)
					}
				}
			})
		}
		harness.Eventually(t, "events", func() bool { return watched.Load() > 200 })
		server.Kill()
		cancel()
		running.Wait()
		server.Restart()

		stored, err := client.Get(harness.Context(t), prefix, clientv3.WithPrefix())
		check(t, err)
		revisions := map[any]int64{}
		for _, kv := range stored.Kvs {
			revisions[string(kv.Key)] = kv.ModRevision
		}
		for key, revision := range promised.Range {
			equal(t, fmt.Sprint("the revision of ", key), revisions[key], revision.(int64))
		}
	}
}

func TestTxnOperationsSeeEarlierOnesButComparesDoNot(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, subject()).Client()
	before := put(t, client, "b", "")
	asBefore := []clientv3.Cmp{clientv3.Compare(clientv3.Version("a"), "=", 0), clientv3.Compare(clientv3.Version("b"), "=", 1)}
	reply, err := client.Txn(harness.Context(t)).Then(
		clientv3.OpPut("a", "1"), clientv3.OpGet("a"), clientv3.OpDelete("b"), clientv3.OpGet("b"), clientv3.OpTxn(asBefore, nil, nil),
	).Commit()
	check(t, err)
	equal(t, "what was put", keysAndValues(reply.Responses[1].GetResponseRange().Kvs), []string{"a=1"})
	equal(t, "what was deleted", keysAndValues(reply.Responses[3].GetResponseRange().Kvs), nil)
	equal(t, "the nested comparison", reply.Responses[4].GetResponseTxn().Succeeded, true)
	equal(t, "the revision", reply.Header.Revision, before+1)
}

func TestDuplicateKeyCheckHasEtcdsHoles(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, subject())
	client := server.Client()
	commit := func(ops ...clientv3.Op) error {
		_, err := client.Txn(harness.Context(t)).Then(ops...).Commit()
		return err
	}
	nested := func(op clientv3.Op, otherwise ...clientv3.Op) clientv3.Op {
		return clientv3.OpTxn(nil, []clientv3.Op{op}, otherwise)
	}
	put(t, client, "b", "0")

	equal(t, "a put within a deleted range", commit(clientv3.OpDelete("a", clientv3.WithRange("c")), clientv3.OpPut("b", "1")), rpctypes.ErrDuplicateKey)
	check(t, commit(clientv3.OpDelete("a", clientv3.WithFromKey()), clientv3.OpPut("b", "2")))
	equal(t, "keys", contents(t, client, ""), map[string]string{"b": "2"})
	check(t, commit(nested(clientv3.OpPut("b", "3")), nested(clientv3.OpDelete("b"))))
	equal(t, "keys", contents(t, client, ""), map[string]string{})
	check(t, commit(nested(clientv3.OpPut("b", "4"), clientv3.OpPut("b", "5"))))

	server.Kill()
	server.Restart()
	equal(t, "keys", contents(t, client, ""), map[string]string{"b": "4"})
	stream := openWatchStream(t, client)
	stream.create(&pb.WatchCreateRequest{Key: []byte("b"), StartRevision: 3})
	stream.expect("0: created", "0: DELETE b@3", "0: PUT b@3", "0: PUT b@4", "0: DELETE b@4", "0: PUT b@5")
}

// tenKeys puts /p/0 to /p/9 at revisions 2 to 11, and returns a way to describe reads up to /p0.
func tenKeys(t *testing.T) (*clientv3.Client, func(from string, options ...clientv3.OpOption) string) {
	client := harness.Start(t, subject()).Client()
	for i := range 10 {
		put(t, client, fmt.Sprint("/p/", i), "")
	}
	return client, func(from string, options ...clientv3.OpOption) string {
		reply, err := client.Get(harness.Context(t), from, append(options, clientv3.WithRange("/p0"))...)
		check(t, err)
		keys := ""
		for _, kv := range reply.Kvs {
			keys += string(kv.Key[len("/p/"):])
		}
		return fmt.Sprintf("[%s] of %d, more %v, at %d", keys, reply.Count, reply.More, reply.Header.Revision)
	}
}

func TestPagesCountWhatRemainsAtTheirRevision(t *testing.T) {
	t.Parallel()
	client, read := tenKeys(t)
	equal(t, "the first page", read("/p/", clientv3.WithLimit(3)), "[012] of 10, more true, at 11")
	_, err := client.Delete(harness.Context(t), "/p/5")
	check(t, err)
	equal(t, "the second page", read("/p/2\x00", clientv3.WithLimit(3), clientv3.WithRev(11)), "[345] of 7, more true, at 12")
	equal(t, "its count alone", read("/p/2\x00", clientv3.WithLimit(3), clientv3.WithRev(11), clientv3.WithCountOnly()), "[] of 7, more false, at 12")
	equal(t, "the same page now", read("/p/2\x00", clientv3.WithLimit(3)), "[346] of 6, more true, at 12")
}

func TestRangesFilterThenSortThenCut(t *testing.T) {
	t.Parallel()
	_, read := tenKeys(t)
	equal(t, "filtered", read("/p/", clientv3.WithMinModRev(9)), "[789] of 10, more false, at 11")
	equal(t, "sorted and cut", read("/p/", clientv3.WithSort(clientv3.SortByKey, clientv3.SortDescend), clientv3.WithLimit(2)), "[98] of 10, more true, at 11")
	equal(t, "all three", read("/p/", clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortDescend), clientv3.WithMaxCreateRev(6), clientv3.WithLimit(1)), "[4] of 10, more true, at 11")
}

// Kubernetes turns features off if the version is low, and Patroni connects to the members listed.
func TestReportsEtcdsVersionAndAReachableMember(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, subject())
	client, ctx := server.Client(), harness.Context(t)
	members, err := client.MemberList(ctx)
	check(t, err)
	equal(t, "the count of members", len(members.Members), 1)
	equal(t, "the client URLs", members.Members[0].ClientURLs, []string{server.URL})
	status, err := client.Status(ctx, members.Members[0].ClientURLs[0])
	check(t, err)
	equal(t, "the version", status.Version, version.Version)
	equal(t, "the leader", status.Leader, members.Members[0].ID)
}

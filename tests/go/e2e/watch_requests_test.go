package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

func compactAt(t *testing.T, client *clientv3.Client, revision int64) {
	t.Helper()
	_, err := client.Compact(harness.Context(t), revision, clientv3.WithCompactPhysical())
	check(t, err)
}

func TestWatchBelowCompactionIsCanceledAndItsStreamLivesOn(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, subject()).Client()
	for range 5 {
		put(t, client, "a", "")
	}
	compactAt(t, client, 5)
	stream := openWatchStream(t, client)
	stream.create(&pb.WatchCreateRequest{Key: []byte("a"), StartRevision: 3})
	stream.expect("0: created", "0: canceled compacted@5")
	stream.create(&pb.WatchCreateRequest{Key: []byte("a"), StartRevision: 5})
	stream.expect("1: created", "1: PUT a@5", "1: PUT a@6")
}

func TestSlowWatchersOvertakenByCompactionSeeNoGap(t *testing.T) {
	t.Parallel()
	watches, puts := 100, 2000
	if testing.Short() {
		puts = 400
	}
	server := harness.Start(t, subject())
	writer, stream := server.Client(), openWatchStream(t, server.Client())
	due := map[int64]int64{} // The revision that each unfinished watch must get next.
	for id := range int64(watches) {
		stream.create(&pb.WatchCreateRequest{Key: []byte("p/"), RangeEnd: []byte("p0")})
		stream.expect(fmt.Sprint(id, ": created"))
		due[id] = 2
	}
	var floor int64
	for i := range puts {
		floor = put(t, writer, fmt.Sprint("p/", i), strings.Repeat("v", 1<<10))
	}
	compactAt(t, writer, floor)
	last := put(t, writer, "p/last", "")

	canceled := 0
	for len(due) > 0 {
		reply := stream.next()
		for _, event := range reply.Events {
			if event.Kv.ModRevision != due[reply.WatchId] {
				t.Fatalf("watch %d got revision %d instead of %d", reply.WatchId, event.Kv.ModRevision, due[reply.WatchId])
			}
			due[reply.WatchId]++
		}
		if reply.Canceled {
			equal(t, "the compact revision", reply.CompactRevision, floor)
			canceled++
		}
		if reply.Canceled || due[reply.WatchId] > last {
			delete(due, reply.WatchId)
		}
	}
	if canceled == 0 && subject() == harness.Skiffd {
		t.Error("no watch fell behind, so the server buffered everything")
	}
}

func TestQuietWatchFromThePastReportsProgress(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, subject()).Client()
	revision := put(t, client, "bar", "")
	stream := openWatchStream(t, client)
	stream.create(&pb.WatchCreateRequest{Key: []byte("foo"), StartRevision: revision})
	stream.expect("0: created")
	// A request is dropped while the watch is catching up.
	go func() {
		for stream.requestProgress() == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	stream.expect(fmt.Sprint("-1: progress@", revision))
}

func TestFutureWatchHearsNothingBeforeItsStart(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, subject(), "--watch-progress-notify-interval=100ms").Client()
	stream := openWatchStream(t, client)
	stream.create(&pb.WatchCreateRequest{Key: []byte("a"), StartRevision: put(t, client, "a", "") + 5, ProgressNotify: true})
	check(t, stream.requestProgress())
	// The reports of a second watch show that the request was read and that reports fell due.
	stream.create(&pb.WatchCreateRequest{Key: []byte("quiet"), ProgressNotify: true})
	stream.expect("0: created", "1: created", "1: progress@2", "1: progress@2")
	for range 6 {
		put(t, client, "a", "")
	}

	var events []string
	for len(events) < 2 {
		if reply := stream.next(); len(reply.Events) > 0 {
			events = append(events, describeWatchReply(reply)...)
		} else if reply.WatchId != 1 && len(events) == 0 {
			t.Fatalf("before the start came %v", describeWatchReply(reply))
		}
	}
	equal(t, "events", events, []string{"0: PUT a@7", "0: PUT a@8"})
}

func TestPrevKVIsPresentAboveTheCompactionRevision(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, subject()).Client()
	put(t, client, "old", "0")
	put(t, client, "a", "1")
	floor := put(t, client, "a", "2")
	put(t, client, "a", "3")
	_, err := client.Delete(harness.Context(t), "old")
	check(t, err)
	compactAt(t, client, floor)

	stream := openWatchStream(t, client)
	stream.create(&pb.WatchCreateRequest{Key: []byte("a"), RangeEnd: []byte("z"), StartRevision: floor, PrevKv: true})
	stream.expect("0: created", "0: PUT a@4", "0: PUT a@5 was 2", "0: DELETE old@6 was 0")
	put(t, client, "a", "4")
	stream.expect("0: PUT a@7 was 3")
}

// putBigRevisions writes four revisions of twelve 100 KB values.
func putBigRevisions(t *testing.T, client *clientv3.Client) (events []string) {
	for revision := 2; revision < 6; revision++ {
		var puts []clientv3.Op
		for i := range 12 {
			key := fmt.Sprintf("p/%d/%02d", revision, i)
			puts = append(puts, clientv3.OpPut(key, strings.Repeat("v", 100_000)))
			events = append(events, fmt.Sprintf("0: PUT %s@%d", key, revision))
		}
		_, err := client.Txn(harness.Context(t)).Then(puts...).Commit()
		check(t, err)
	}
	return events
}

func TestCatchUpFitsADefaultClientInWholeRevisions(t *testing.T) {
	betterThanEtcd(t)
	t.Parallel()
	client := harness.Start(t, subject()).Client()
	want := putBigRevisions(t, client)
	for _, fragment := range []bool{false, true} {
		stream := openWatchStream(t, client)
		stream.create(&pb.WatchCreateRequest{Key: []byte("p/"), RangeEnd: []byte("p0"), StartRevision: 2, Fragment: fragment})
		stream.expect("0: created")
		var got []string
		for len(got) < len(want) {
			reply := stream.next()
			got = append(got, describeWatchReply(reply)...)
			if whole := len(got)%12 == 0; !whole && !(fragment && reply.Fragment) {
				t.Errorf("a message ended within a revision, after %d events", len(got))
			}
		}
		equal(t, "events", got, want)
	}
}

func TestOversizedRevisionComesInFlaggedFragments(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, subject()).Client()
	keys := len(putBigRevisions(t, client))
	stream := openWatchStream(t, client)
	stream.create(&pb.WatchCreateRequest{Key: []byte("p/"), RangeEnd: []byte("p0"), PrevKv: true, Fragment: true})
	stream.expect("0: created")
	_, err := client.Delete(harness.Context(t), "p/", clientv3.WithPrefix())
	check(t, err)

	var flags []bool
	for keys > 0 {
		reply := stream.next()
		keys -= len(reply.Events)
		flags = append(flags, reply.Fragment)
	}
	equal(t, "the fragment flags", flags, []bool{true, true, false})
}

func TestRefusedWatchIsNotMistakenForWatchZero(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, subject()).Client()
	stream := openWatchStream(t, client)
	stream.create(&pb.WatchCreateRequest{Key: []byte("a")})
	stream.expect("0: created")
	stream.create(&pb.WatchCreateRequest{Key: []byte("b"), RangeEnd: []byte("a")})
	refusal := stream.next()
	equal(t, "the refusal", describeWatchReply(refusal), []string{"-1: created canceled"})
	equal(t, "the reason", refusal.CancelReason, "mvcc: watcher range is empty")

	// Nor does the end of the requests end the watch.
	check(t, stream.CloseSend())
	put(t, client, "a", "")
	stream.expect("0: PUT a@2")
}

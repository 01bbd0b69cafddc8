package differential

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "the first seed")
	seeds      = flag.Uint64("seeds", 0, "how many seeds to run; by default 8, or 2 under -short")
	operations = flag.Int("operations", 0, "operations for each seed; by default tens of thousands, or 3000 under -short")
)

func TestRandomRequests(t *testing.T) { runSeeds(t, dialGRPC, 125_000) }

func runSeeds(t *testing.T, dial dialer, length int) {
	count := uint64(8)
	if testing.Short() {
		count, length = 2, 3000
	}
	if *seeds > 0 {
		count = *seeds
	}
	if *operations > 0 {
		length = *operations
	}
	test := t.Name()
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			defer func() {
				if t.Failed() {
					t.Logf("to replay: go test -C tests/go ./differential -run '^%s$' -seed %d -seeds 1 -operations %d",
						test, seed, length)
				}
			}()
			newWorkload(t, dial, seed).run(length)
		})
	}
}

// workload is a random walk over the protocol. Its requests depend on the seed and on the replies,
// never on timing.
type workload struct {
	*pair
	*generator
	watches *watchPair

	member      uint64
	compactions map[int64]bool
	// Revisions that may delete a key and put it again. If etcd compacts at one, it drops the put from
	// its disk but not from its index, and dies at the next read of that key. Its HashKV at one
	// likewise takes the key for dead.
	fragile map[int64]bool
}

func newWorkload(t *testing.T, dial dialer, seed uint64) *workload {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), maxRequestBytes: 1536 << 10, maxTxnOps: 128, revision: 1}
	var flags []string
	if seed%2 == 0 {
		g.maxRequestBytes, g.maxTxnOps = 64<<10, 8
		flags = []string{fmt.Sprint("--max-request-bytes=", g.maxRequestBytes), fmt.Sprint("--max-txn-ops=", g.maxTxnOps)}
	}
	// The default caches, ones that hold a few keys, and none.
	cache := []string{"--cache-size=128MiB", "--cache-size=16KiB", "--cache-size=1"}[seed%3]
	w := &workload{pair: startUnlikePair(t, dial, flags, []string{cache}), generator: g, compactions: map[int64]bool{}, fragile: map[int64]bool{}}
	w.watches = w.openWatches()
	w.member = w.do(pb.Cluster_MemberList_FullMethodName, &pb.MemberListRequest{}).(headed).GetHeader().MemberId
	return w
}

func (w *workload) run(length int) {
	for restartAt := 2000; w.operations < length; {
		for range w.IntN(400) {
			w.step()
		}
		w.settle()
		for _, id := range w.watches.ids() {
			if w.oneIn(2) {
				w.watches.cancel(id)
			}
		}
		w.watches.cancel(w.watchID())
		if w.oneIn(4) {
			w.underAlarms()
		} else if w.oneIn(2) {
			w.compact()
		}
		if restart := w.operations >= restartAt; restart || w.oneIn(8) {
			w.settle()
			w.watches.hangUp()
			if restart {
				w.restart(w.oneIn(2))
				restartAt += w.IntN(20_000)
			}
			w.watches = w.openWatches()
		}
	}
	w.settle()
	for _, what := range slices.Sorted(maps.Keys(w.tally)) {
		w.t.Logf("%8d %s", w.tally[what], what)
	}
	w.t.Logf("%8d operations in all", w.operations)
}

type headed interface{ GetHeader() *pb.ResponseHeader }

// do is call, and keeps track of the revision.
func (w *workload) do(method string, requests ...proto.Message) proto.Message {
	w.t.Helper()
	reply := w.call(method, requests...)
	if reply, ok := reply.(headed); ok {
		w.revision = max(w.revision, reply.GetHeader().GetRevision())
	}
	return reply
}

// step makes one call that does not care how far the watches have come.
func (w *workload) step() {
	switch n := w.IntN(1000); {
	case n < 250:
		w.do(pb.KV_Range_FullMethodName, w.rangeRequest())
	case n < 310:
		w.do(pb.KV_RangeStream_FullMethodName, w.rangeStream())
	case n < 540:
		w.do(pb.KV_Put_FullMethodName, w.put())
	case n < 590:
		w.do(pb.KV_DeleteRange_FullMethodName, w.deleteRange())
	case n < 850:
		w.txnStep()
	case n < 852:
		w.do(pb.KV_Txn_FullMethodName, w.longTxn())
	case n < 853:
		put := w.largePut()
		w.do(pb.KV_Put_FullMethodName, put)
		w.do(pb.KV_DeleteRange_FullMethodName, &pb.DeleteRangeRequest{Key: put.Key}) // It would slow every read.
	case n < 950:
		w.leaseStep()
	case n < 975:
		w.watches.create(w.watch(), w.compacted)
	case n < 977:
		w.watches.tell(&pb.WatchRequest{})
	case n < 987:
		w.hashKV()
	default:
		w.clusterStep()
	}
}

func (w *workload) txnStep() {
	reply, _ := w.do(pb.KV_Txn_FullMethodName, w.txn(0, w.oneIn(2))).(*pb.TxnResponse)
	if deleted := false; putsAfterDeleting(reply, &deleted) {
		w.fragile[w.revision] = true
	}
}

func putsAfterDeleting(txn *pb.TxnResponse, deleted *bool) bool {
	return slices.ContainsFunc(txn.GetResponses(), func(op *pb.ResponseOp) bool {
		*deleted = *deleted || op.GetResponseDeleteRange().GetDeleted() > 0
		return *deleted && op.GetResponsePut() != nil || putsAfterDeleting(op.GetResponseTxn(), deleted)
	})
}

func (w *workload) leaseStep() {
	id := pick(w.generator, w.lease(), w.lease(), rarely(w.generator, 2, w.lease()))
	switch n := w.IntN(100); {
	case n < 35:
		w.do(pb.Lease_LeaseGrant_FullMethodName, w.grant())
	case n < 37:
		w.shortLease()
	case n < 47:
		w.do(pb.Lease_LeaseRevoke_FullMethodName, &pb.LeaseRevokeRequest{ID: id})
	case n < 75:
		w.do(pb.Lease_LeaseTimeToLive_FullMethodName, &pb.LeaseTimeToLiveRequest{ID: id, Keys: !w.oneIn(4)})
	case n < 90:
		w.do(pb.Lease_LeaseKeepAlive_FullMethodName, &pb.LeaseKeepAliveRequest{ID: id}, &pb.LeaseKeepAliveRequest{ID: w.lease()})
	default:
		w.do(pb.Lease_LeaseLeases_FullMethodName, &pb.LeaseLeasesRequest{})
	}
}

// shortLease asks for about the least TTL.
func (w *workload) shortLease() {
	const id = 99
	w.do(pb.Lease_LeaseGrant_FullMethodName, &pb.LeaseGrantRequest{ID: id, TTL: w.Int64N(5) - 1})
	// On a slow machine it may have expired already, on either side.
	w.both(pb.Lease_LeaseRevoke_FullMethodName, &pb.LeaseRevokeRequest{ID: id})
}

func (w *workload) hashKV() {
	// For the revision of a past compaction, etcd answers from a cache that a restart empties.
	revision := rarely(w.generator, 2, w.someRevision())
	if !w.compactions[revision] && !w.fragile[cmp.Or(revision, w.revision)] {
		w.do(pb.Maintenance_HashKV_FullMethodName, &pb.HashKVRequest{Revision: revision})
	}
}

// Skiff refuses MemberAdd and Downgrade on purpose, so they are left out.
func (w *workload) clusterStep() {
	id := pick(w.generator, w.member, w.member, 0, 7)
	switch w.IntN(6) {
	case 0:
		w.do(pb.Cluster_MemberList_FullMethodName, &pb.MemberListRequest{Linearizable: w.oneIn(2)})
	case 1:
		urls := []string{fmt.Sprintf("http://peer%d.invalid:2380", w.IntN(3)), "https://peer.invalid:2380"}
		w.do(pb.Cluster_MemberUpdate_FullMethodName, &pb.MemberUpdateRequest{ID: id, PeerURLs: urls[:1+w.IntN(2)]})
	case 2:
		w.do(pb.Cluster_MemberRemove_FullMethodName, &pb.MemberRemoveRequest{ID: id})
	case 3:
		w.do(pb.Cluster_MemberPromote_FullMethodName, &pb.MemberPromoteRequest{ID: id})
	case 4:
		w.do(pb.Maintenance_MoveLeader_FullMethodName, &pb.MoveLeaderRequest{TargetID: id})
	case 5:
		w.do(pb.Maintenance_Alarm_FullMethodName, &pb.AlarmRequest{MemberID: id, Alarm: pb.AlarmType(w.IntN(3))})
	}
}

// settle compares all that the watches have to say. It needs to write, so no alarm may be up.
func (w *workload) settle() {
	advance := func() {
		if w.do(pb.KV_Put_FullMethodName, &pb.PutRequest{Key: []byte("tick")}) == nil {
			w.t.Fatalf("operation %d: both sides refuse a plain put", w.operations)
		}
	}
	advance()
	w.watches.unblock(w.revision)
	advance()
	w.watches.catchUp(w.revision)
}

// compact must follow settle: whether a compaction overtakes a watch is a matter of timing.
func (w *workload) compact() {
	request := &pb.CompactionRequest{Revision: w.someRevision(), Physical: w.oneIn(2)}
	if !w.fragile[request.Revision] && w.do(pb.KV_Compact_FullMethodName, request) != nil {
		w.compacted = request.Revision
		w.compactions[request.Revision] = true
	}
}

// underAlarms raises alarms, makes some calls, and clears them. It must follow settle.
func (w *workload) underAlarms() {
	alarm := func(action pb.AlarmRequest_AlarmAction, member uint64, kind pb.AlarmType) proto.Message {
		return w.do(pb.Maintenance_Alarm_FullMethodName, &pb.AlarmRequest{Action: action, MemberID: member, Alarm: kind})
	}
	for range 1 + w.IntN(3) {
		alarm(pick(w.generator, pb.AlarmRequest_ACTIVATE, pb.AlarmRequest_ACTIVATE, pb.AlarmRequest_DEACTIVATE),
			pick(w.generator, w.member, w.member, 0, 7),
			pick(w.generator, pb.AlarmType_NOSPACE, pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT, pb.AlarmType_NONE))
	}
	w.compact()
	// etcd's alarms do not look inside a nested transaction: NOSPACE lets its puts through, and CORRUPT
	// stops its reads. Skiff treats them as it would anywhere.
	w.flat = true
	for range w.IntN(60) {
		w.step()
	}
	w.flat = false
	for _, raised := range alarm(pb.AlarmRequest_GET, 0, pb.AlarmType_NONE).(*pb.AlarmResponse).Alarms {
		alarm(pb.AlarmRequest_DEACTIVATE, raised.MemberID, raised.Alarm)
	}
}

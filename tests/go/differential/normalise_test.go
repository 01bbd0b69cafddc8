package differential

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
)

// normalise erases what may differ between the two sides. All else must be equal.
func normalise(request proto.Message, o *outcome) {
	// Each gRPC library words this refusal itself. The sizes that follow must agree.
	if _, sizes, found := strings.Cut(o.message, "eceived message larger than max"); found {
		o.message = "message too large" + sizes
	}
	// With a negative limit, etcd's RangeStream sends all in one chunk. Skiff keeps its chunks bounded.
	if r, ok := request.(*pb.RangeRequest); ok && r.Limit < 0 && len(o.replies) > 1 {
		for _, chunk := range o.replies[1:] {
			proto.Merge(o.replies[0], chunk)
		}
		o.replies = o.replies[:1]
	}
	for _, reply := range o.replies {
		switch reply := reply.(type) {
		case *pb.RangeResponse:
			normaliseTies(request.(*pb.RangeRequest), reply)
		case *pb.TxnResponse:
			normaliseTxn(request.(*pb.TxnRequest), reply)
		case *pb.LeaseTimeToLiveResponse:
			// The time left depends on the clock, and etcd lists the keys from a hash table.
			if reply.TTL > 0 && reply.TTL > reply.GrantedTTL-longTTL/2 && reply.TTL <= reply.GrantedTTL+1 {
				reply.TTL = reply.GrantedTTL
			}
			slices.SortFunc(reply.Keys, bytes.Compare)
		case *pb.LeaseLeasesResponse:
			// etcd lists leases by deadline, which depends on the clock.
			slices.SortFunc(reply.Leases, func(a, b *pb.LeaseStatus) int { return cmp.Compare(a.ID, b.ID) })
		case *pb.AlarmResponse:
			// etcd lists alarms from a hash table.
			slices.SortFunc(reply.Alarms, func(a, b *pb.AlarmMember) int {
				return cmp.Or(cmp.Compare(a.MemberID, b.MemberID), cmp.Compare(a.Alarm, b.Alarm))
			})
		}
	}
}

func normaliseTxn(request *pb.TxnRequest, reply *pb.TxnResponse) {
	ops := request.Failure
	if reply.Succeeded {
		ops = request.Success
	}
	for i, op := range ops[:min(len(ops), len(reply.Responses))] {
		if answer := reply.Responses[i].GetResponseRange(); answer != nil && op.GetRequestRange() != nil {
			normaliseTies(op.GetRequestRange(), answer)
		}
		if answer := reply.Responses[i].GetResponseTxn(); answer != nil && op.GetRequestTxn() != nil {
			normaliseTxn(op.GetRequestTxn(), answer)
		}
	}
}

// etcd's sort keeps ties in key order only up to this many keys. Skiff's always does.
const maxStableSort = 12

func normaliseTies(request *pb.RangeRequest, reply *pb.RangeResponse) {
	if request.SortTarget == pb.RangeRequest_KEY || reply.Count <= maxStableSort {
		return
	}
	rank := func(kv *mvccpb.KeyValue) *mvccpb.KeyValue {
		switch request.SortTarget {
		case pb.RangeRequest_VERSION:
			return &mvccpb.KeyValue{Version: kv.Version}
		case pb.RangeRequest_CREATE:
			return &mvccpb.KeyValue{CreateRevision: kv.CreateRevision}
		case pb.RangeRequest_MOD:
			return &mvccpb.KeyValue{ModRevision: kv.ModRevision}
		}
		return &mvccpb.KeyValue{Value: kv.Value}
	}
	for rest := reply.Kvs; len(rest) > 0; {
		shared, tied := rank(rest[0]), 1
		for tied < len(rest) && proto.Equal(rank(rest[tied]), shared) {
			tied++
		}
		slices.SortFunc(rest[:tied], func(a, b *mvccpb.KeyValue) int { return bytes.Compare(a.Key, b.Key) })
		if tied == len(rest) && reply.More {
			// The limit may have cut through this tie, so any of its keys may be here.
			for i := range rest {
				rest[i] = shared
			}
		}
		rest = rest[tied:]
	}
}

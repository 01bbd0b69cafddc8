package e2e

import (
	"fmt"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// The bare stubs show what is on the wire, and never retry.
func rawKV(client *clientv3.Client) pb.KVClient { return pb.NewKVClient(client.ActiveConnection()) }
func rawLeases(client *clientv3.Client) pb.LeaseClient {
	return pb.NewLeaseClient(client.ActiveConnection())
}

func leaseGrant(id, ttl int64) *pb.LeaseGrantRequest { return &pb.LeaseGrantRequest{ID: id, TTL: ttl} }

// watchStream is a bare watch stream, with gRPC's default limit of 4 MiB on a message.
type watchStream struct {
	pb.Watch_WatchClient
	t *testing.T
}

func openWatchStream(t *testing.T, client *clientv3.Client) watchStream {
	t.Helper()
	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(harness.Context(t))
	check(t, err)
	return watchStream{stream, t}
}

func (s watchStream) create(request *pb.WatchCreateRequest) {
	s.t.Helper()
	check(s.t, s.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}}))
}

func (s watchStream) requestProgress() error {
	return s.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}})
}

func (s watchStream) next() *pb.WatchResponse {
	s.t.Helper()
	reply, err := s.Recv()
	check(s.t, err)
	return reply
}

// expect requires these things to come next, however the events among them are batched.
func (s watchStream) expect(want ...string) {
	s.t.Helper()
	var got []string
	for len(got) < len(want) {
		got = append(got, describeWatchReply(s.next())...)
	}
	equal(s.t, "the watch stream", got, want)
}

func describeWatchReply(reply *pb.WatchResponse) (lines []string) {
	var flags []string
	if reply.Created {
		flags = append(flags, "created")
	}
	if reply.Canceled {
		flags = append(flags, "canceled")
	}
	if reply.CompactRevision != 0 {
		flags = append(flags, fmt.Sprint("compacted@", reply.CompactRevision))
	}
	if len(flags) == 0 && len(reply.Events) == 0 {
		flags = append(flags, fmt.Sprint("progress@", reply.Header.Revision))
	}
	if len(flags) > 0 {
		lines = append(lines, fmt.Sprintf("%d: %s", reply.WatchId, strings.Join(flags, " ")))
	}
	for _, event := range reply.Events {
		line := fmt.Sprintf("%d: %v %s@%d", reply.WatchId, event.Type, event.Kv.Key, event.Kv.ModRevision)
		if event.PrevKv != nil {
			line += fmt.Sprintf(" was %s", event.PrevKv.Value)
		}
		lines = append(lines, line)
	}
	return lines
}

// Package transport tests what carries calls to skiffd: gRPC, HTTP/2 and TLS. Under -short the tests
// judge only outcomes; without it they also judge speed and memory. Those that start
// harness.Subject() hold of etcd too.
package transport

import (
	"fmt"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"skiff/tests/harness"
)

const (
	putPath   = pb.KV_Put_FullMethodName
	rangePath = pb.KV_Range_FullMethodName
	watchPath = pb.Watch_Watch_FullMethodName

	watchStreams = "etcd_debugging_mvcc_watch_stream_total"

	// The size of the reply to largeRange, nearly.
	largeBytes = 5_000_000
)

var (
	check = harness.Check

	smallPut   = &pb.PutRequest{Key: []byte("key"), Value: []byte("value")}
	smallRange = &pb.RangeRequest{Key: []byte("key")}
	largeRange = &pb.RangeRequest{Key: []byte("large/"), RangeEnd: []byte("large0")}
)

func TestBystander(t *testing.T) { harness.StandBy(t) }

func startTLS(t testing.TB, program harness.Program, flags ...string) *harness.Server {
	t.Helper()
	authority := harness.NewAuthority(t)
	return harness.StartTLS(t, program, authority.ClientConfig(), append(authority.Issue("server").ServerFlags(), flags...)...)
}

// plainAndTLS runs test twice, each time on a new server.
func plainAndTLS(t *testing.T, program harness.Program, test func(*testing.T, *harness.Server)) {
	t.Run("plain", func(t *testing.T) { test(t, harness.Start(t, program)) })
	t.Run("TLS", func(t *testing.T) { test(t, startTLS(t, program)) })
}

// fill stores what largeRange reads.
func fill(t *testing.T, server *harness.Server) *harness.Server {
	t.Helper()
	client := server.Client()
	for i := range 10 {
		harness.Put(t, client, fmt.Sprint("large/", i), strings.Repeat("v", largeBytes/10))
	}
	return server
}

func watchOf(key string) *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte(key)}}}
}

// witness starts a bare watch, which nothing would resume. The result requires that it still works,
// and so that the connection was never lost.
func witness(t *testing.T, connection *grpc.ClientConn) (survived func()) {
	t.Helper()
	stream, err := pb.NewWatchClient(connection).Watch(t.Context())
	check(t, err)
	check(t, stream.Send(watchOf("witness")))
	_, err = stream.Recv()
	check(t, err)
	return func() {
		t.Helper()
		_, err := pb.NewKVClient(connection).Put(harness.Context(t), &pb.PutRequest{Key: []byte("witness")})
		check(t, err)
		if reply, err := stream.Recv(); len(reply.GetEvents()) != 1 {
			t.Fatalf("the watch on the same connection gave %v, %v", reply, err)
		}
	}
}

// boundGrowth notes the server's peak memory. In long mode, the result requires that it has risen by
// no more than limitMiB.
func boundGrowth(t *testing.T, server *harness.Server, limitMiB float64) (judge func()) {
	before := server.MemoryMiB("VmHWM")
	return func() {
		t.Helper()
		growth := server.MemoryMiB("VmHWM") - before
		t.Logf("peak memory rose by %.0f MiB", growth)
		if !testing.Short() && growth > limitMiB {
			t.Errorf("that is over %.0f MiB", limitMiB)
		}
	}
}

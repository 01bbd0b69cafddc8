package transport

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"skiff/tests/harness"
)

// expectExpiry allows either way of saying so. gRPC's clients report both as DeadlineExceeded.
func expectExpiry(t *testing.T, c *call) {
	t.Helper()
	if c.wait().header("grpc-status") != "4" && (c.ended || c.reset != "CANCEL") {
		t.Errorf("got %v, want DeadlineExceeded or a reset with CANCEL", c)
	}
}

func TestTimeoutSyntax(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject()))
	for _, timeout := range []string{"1H", "5M", "60S", "60000m", "60000000u", "00000060S", "99999999H"} {
		p.invoke(rangePath, smallRange, "grpc-timeout", timeout).expect(codes.OK, "")
	}
	for _, timeout := range []string{"", "S", "60", "60s", "-1S", "1.5S", "sixtyS", "123456789S"} {
		c := p.invoke(rangePath, smallRange, "grpc-timeout", timeout).expect(codes.Internal, "malformed grpc-timeout: ...")
		harness.Equal(t, "the HTTP status for "+timeout, c.header(":status"), "400")
	}
	p.invoke(putPath, smallPut, "grpc-timeout", "0n").expect(codes.DeadlineExceeded, "context deadline exceeded")
	p.survived()
}

// This client keeps no time itself.
func TestTheServerEndsACallAtItsDeadline(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject()))
	patient := p.open(watchPath, "grpc-timeout", "1H").send(framed(watchOf("key")))
	patient.next()
	for _, c := range []*call{
		p.open(watchPath, "grpc-timeout", "100m").send(framed(watchOf("key"))),
		p.open(watchPath, "grpc-timeout", "50000u"),
		p.open(putPath, "grpc-timeout", "50000000n"),
		p.open(putPath, "grpc-timeout", "50m").send(framed(smallPut)[:7]),
	} {
		if c.wait().has(codes.Canceled, "etcdserver: watch canceled") && harness.Subject() == harness.Etcd {
			continue // Its handler races its transport.
		}
		expectExpiry(t, c)
	}
	p.invoke(putPath, smallPut).expect(codes.OK, "")
	patient.next()
}

func TestADeadlineInMidReplyResetsTheStream(t *testing.T) {
	harness.BetterThanEtcd(t) // It forgets the deadline once the reply is queued.
	t.Parallel()
	p := connect(t, fill(t, harness.Start(t, harness.Subject())))
	// The window stalls the reply, if the deadline leaves it time to begin.
	for milliseconds := 200; ; milliseconds *= 2 {
		c := p.invoke(rangePath, largeRange, "grpc-timeout", fmt.Sprint(milliseconds, "m")).wait()
		if len(c.data) > 0 {
			if c.ended || c.reset != "CANCEL" {
				t.Errorf("got %v, want a reset with CANCEL and no trailers", c)
			}
			break
		}
		expectExpiry(t, c)
	}
	p.survived()
}

func TestADeadlineDuringALargeReplyIsDeadlineExceeded(t *testing.T) {
	connection := fill(t, harness.Start(t, harness.Subject())).Dial()
	survived := witness(t, connection)
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			// It settles near the time that a reply takes, on any machine.
			timeout := 20 * time.Millisecond
			for range harness.Scaled(30, 300) {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				err := connection.Invoke(ctx, rangePath, largeRange, nil, grpc.ForceCodecV2(harness.Discard{}))
				cancel()
				switch status.Code(err) {
				case codes.OK:
					timeout -= timeout / 3
				case codes.DeadlineExceeded:
					timeout += timeout / 6
				default:
					t.Errorf("with %v: %v", timeout, err)
				}
			}
		})
	}
	callers.Wait()
	survived()
}

func TestALockWaiterThatGivesUpLeavesNoKey(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Subject())
	client := server.Client()
	lock := func(p *peer, changes ...string) *call {
		request := &v3lockpb.LockRequest{Name: []byte("lock"), Lease: int64(harness.Grant(t, client, 600))}
		c := p.invoke("/v3lockpb.Lock/Lock", request, changes...)
		p.flush()
		return c
	}
	awaitKeys := func(count int64) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint(count, " keys"), func() bool {
			reply, err := client.Get(t.Context(), "lock/", clientv3.WithPrefix(), clientv3.WithCountOnly())
			return err == nil && reply.Count == count
		})
	}
	p := connect(t, server)
	lock(p).expect(codes.OK, "")

	cancelled := lock(p)
	awaitKeys(2)
	cancelled.cancel()
	p.ping()
	awaitKeys(1)

	lock(p, "grpc-timeout", "1S").wait()
	awaitKeys(1)

	lock(p)
	awaitKeys(2)
	p.Close()
	awaitKeys(1)
}

func TestCancellingAWatchEndsOnlyThatWatch(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Subject())
	connection := server.Dial()
	survived := witness(t, connection)
	before := server.Metric(watchStreams)
	ctx, cancel := context.WithCancel(harness.Context(t))
	defer cancel()
	stream, err := pb.NewWatchClient(connection).Watch(ctx)
	check(t, err)
	check(t, stream.Send(watchOf("witness")))
	_, err = stream.Recv()
	check(t, err)
	harness.Equal(t, "the count of streams", server.Metric(watchStreams), before+1)
	cancel()
	harness.Eventually(t, "the stream to go", func() bool { return server.Metric(watchStreams) == before })
	survived()
}

func TestCancellingInMidMessageHarmsNoOtherCall(t *testing.T) {
	t.Parallel()
	server := fill(t, harness.Start(t, harness.Subject()))
	p := connect(t, server)
	// In all it is more than any window, so what was cut off must be credited to the connection.
	for range 100 {
		p.open(putPath).send(prefix(0, 1_000_000)).send(make([]byte, 500_000)).cancel()
	}
	for range 5 {
		c := p.invoke(rangePath, largeRange)
		p.until("the start of a reply", func() bool { return len(c.data) > 0 })
		c.cancel()
	}
	p.survived()
	if harness.Subject() == harness.Skiffd {
		server.AwaitRest()
	}
}

package transport

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"skiff/tests/harness"
)

func TestEarlyTrailersAreFollowedByAReset(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject()))
	for _, c := range []*call{
		p.open("/etcdserverpb.KV/Get").expect(codes.Unimplemented, "..."),
		p.open(putPath).send(prefix(0, messageLimit+1)).expect(codes.ResourceExhausted, "..."),
		p.open(watchPath).send(prefix(0, messageLimit+1)).expect(codes.ResourceExhausted, "..."),
	} {
		p.until("a reset", func() bool { return c.reset != "" })
		harness.Equal(t, "the reset", c.reset, "NO_ERROR")
		// A client may have had more on its way.
		check(t, p.frames.WriteData(c.id, true, []byte("late")))
	}
	finished := p.invoke(rangePath, smallRange).expect(codes.OK, "")
	p.survived()
	harness.Equal(t, "the reset of a call that both sides finished", finished.reset, "")
}

func TestCallsPastTheStreamLimitWait(t *testing.T) {
	t.Parallel()
	connection := harness.Start(t, harness.Subject(), "--max-concurrent-streams=2").Dial()
	survived := witness(t, connection)
	second, leave := context.WithCancel(harness.Context(t))
	defer leave()
	_, err := pb.NewWatchClient(connection).Watch(second)
	check(t, err)

	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = pb.NewKVClient(connection).Range(brief, smallRange)
	harness.Equal(t, "a third call", status.Code(err), codes.DeadlineExceeded)
	leave()

	// Each takes the place of another at the moment that it is free.
	stop := harness.Crowd(t, 8, func(int, int) {
		if _, err := pb.NewKVClient(connection).Range(harness.Context(t), smallRange); err != nil {
			t.Error(err)
		}
	})
	for range 20 {
		survived()
	}
	stop()
}

func TestAStreamPastTheLimitIsRefusedAlone(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject(), "--max-concurrent-streams=2"))
	harness.Equal(t, "the advertised limit", p.settings[http2.SettingMaxConcurrentStreams], 2)
	kept, dropped := p.watch("key"), p.watch("key")
	harness.Equal(t, "the reset", p.invoke(putPath, smallPut).wait().reset, "REFUSED_STREAM")
	dropped.cancel()
	p.invoke(putPath, smallPut).expect(codes.OK, "")
	kept.next()
}

func TestAConnectionHasABoundOnItsCalls(t *testing.T) {
	t.Parallel()
	const unaryLimit = 16384
	server := harness.Start(t, harness.Skiffd)
	p := connect(t, server)
	harness.Equal(t, "the advertised limit", p.settings[http2.SettingMaxConcurrentStreams], 100_000)

	// Each is answered or refused, and none is lost.
	var calls []*call
	for range unaryLimit + 1000 {
		calls = append(calls, p.invoke(rangePath, smallRange))
	}
	for _, c := range calls {
		if !c.wait().has(codes.OK, "") && !c.isRefused() {
			t.Fatalf("got %v", c)
		}
	}
	p.survived()
	server.AwaitRest()
}

func TestUnfinishedRequestsMayHoldAQuarterOfTheBudget(t *testing.T) {
	t.Parallel()
	// There is always room for four of the largest message, so that must be less.
	server := harness.Start(t, harness.Skiffd, "--admission-memory-bytes=16MiB", "--max-request-bytes=500000")
	p, request := connect(t, server), framed(&pb.PutRequest{Key: []byte("key"), Value: make([]byte, 450_000)})
	var held []*call
	for range 15 {
		c := p.open(putPath).send(request[:len(request)-1])
		if p.ping(); !c.isOver() {
			held = append(held, c)
		} else if !c.isRefused() {
			t.Errorf("got %v", c)
		}
	}
	harness.Equal(t, "the requests held", len(held), 4<<20/len(request))
	connect(t, server).open(putPath).send(request).closeSend().expect(codes.OK, "")
	for _, c := range held {
		c.send(request[len(request)-1:]).closeSend().expect(codes.OK, "")
	}
	server.AwaitRest()
}

func TestAStalledStreamDoesNotBlockItsConnection(t *testing.T) {
	t.Parallel()
	plainAndTLS(t, harness.Subject(), func(t *testing.T, server *harness.Server) {
		p := connect(t, fill(t, server))
		reply, events := p.invoke(rangePath, largeRange), p.watch("big")
		request := framed(&pb.PutRequest{Key: []byte("slow"), Value: make([]byte, 1_000_000)})
		halfSent := p.open(putPath).send(request[:500_000])
		for range 5 {
			p.invoke(putPath, &pb.PutRequest{Key: []byte("big"), Value: make([]byte, 1_000_000)}).expect(codes.OK, "")
		}
		p.until("a full window", func() bool { return len(reply.data) >= windowBytes })
		p.survived()
		harness.Equal(t, "the bytes sent into the window", len(reply.data), windowBytes)

		halfSent.send(request[500_000:]).closeSend().expect(codes.OK, "")
		check(t, p.frames.WriteSettings(wideOpen))
		harness.Equal(t, "the reply is whole", len(reply.expect(codes.OK, "").next()) > largeBytes, true)
		for size := 0; size < 5_000_000; {
			size += len(events.next())
		}
	})
}

// The server stops reading a stream whose answers are not taken. What waits there must not use up
// the window of the connection.
func TestAnUnreadStreamDoesNotUseUpItsConnectionsWindow(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject()))
	requests := slices.Repeat(framed(&pb.LeaseKeepAliveRequest{ID: 1}), 2000)
	for range 4 {
		c := p.open(pb.Lease_LeaseKeepAlive_FullMethodName)
		for sent := 0; sent < 4<<20 && int(p.settings[http2.SettingInitialWindowSize])+c.credit >= len(requests); sent += len(requests) {
			c.send(requests)
			p.survived()
		}
	}
	p.invoke(putPath, &pb.PutRequest{Key: []byte("other"), Value: []byte(strings.Repeat("v", 1_000_000))}).expect(codes.OK, "")
}

func TestASmallReplyOvertakesLargeOnes(t *testing.T) {
	t.Parallel()
	plainAndTLS(t, harness.Subject(), func(t *testing.T, server *harness.Server) {
		p, client := connect(t, fill(t, server), wideOpen), server.Client()
		events := harness.Watch(t, client, "key")
		var ranges []*call
		for range 10 {
			ranges = append(ranges, p.invoke(rangePath, largeRange))
		}
		p.until("the first reply", func() bool { return slices.ContainsFunc(ranges, func(c *call) bool { return len(c.data) > 0 }) })

		// Nothing is read until the put's reply is ready, which a later write shows.
		put := p.invoke(putPath, smallPut)
		p.flush()
		harness.NextEvents(t, events)
		harness.Put(t, client, "later", "")
		put.expect(codes.OK, "")
		ahead := 0
		for _, c := range ranges {
			ahead += len(c.data)
		}
		t.Logf("%d bytes came first", ahead)
		if ahead > len(ranges)*largeBytes/2 {
			t.Error("that is more than the sockets hold")
		}
		for _, c := range ranges {
			c.expect(codes.OK, "")
		}
	})
}

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func TestAPutBesideLargeRangesIsNoSlowerThanOnEtcd(t *testing.T) {
	if testing.Short() {
		t.Skip("measures speed")
	}
	latency := func(connection *grpc.ClientConn) time.Duration {
		defer harness.Crowd(t, 10, func(int, int) {
			if err := connection.Invoke(t.Context(), rangePath, largeRange, nil, grpc.ForceCodecV2(harness.Discard{})); err != nil {
				t.Errorf("a range: %v", err)
			}
		})()
		var waits []time.Duration
		for begun := time.Now(); time.Since(begun) < time.Second; {
			start := time.Now()
			_, err := pb.NewKVClient(connection).Put(harness.Context(t), smallPut)
			check(t, err)
			waits = append(waits, time.Since(start))
		}
		return median(waits)
	}
	skiff, etcd := fill(t, harness.Start(t, harness.Skiffd)).Dial(), fill(t, harness.Start(t, harness.Etcd)).Dial()
	// They take turns, because a machine's speed drifts.
	var ratios []float64
	for range 9 {
		ours, theirs := latency(skiff), latency(etcd)
		t.Logf("%v, and on etcd %v", ours.Round(time.Microsecond), theirs.Round(time.Microsecond))
		ratios = append(ratios, float64(ours)/float64(theirs))
	}
	t.Logf("a put takes %.2f times as long as on etcd (%.2f to %.2f)", median(ratios), slices.Min(ratios), slices.Max(ratios))
	if median(ratios) > 1 {
		t.Error("that is slower")
	}
}

func TestTenThousandStreamsEndAtOnce(t *testing.T) {
	for _, how := range []string{"cancelled", "hung up on"} {
		t.Run(how, func(t *testing.T) {
			server := harness.Start(t, harness.Subject())
			p, other := connect(t, server), connect(t, server)
			events, before := other.watch("key"), server.Metric(watchStreams)
			var calls []*call
			for range 100 {
				for range 100 {
					calls = append(calls, p.open(watchPath).send(framed(watchOf("key"))))
				}
				for _, c := range calls[len(calls)-100:] {
					c.next()
				}
			}

			bystander := harness.StartBystander(t, server)
			if how == "cancelled" {
				for _, c := range calls {
					c.cancel()
				}
				p.survived()
			} else {
				p.Close()
			}
			harness.Eventually(t, "the streams to go", func() bool { return server.Metric(watchStreams) == before })
			other.invoke(putPath, smallPut).expect(codes.OK, "")
			events.next()
			renewal, _ := bystander.Dismiss()
			t.Logf("the slowest keep-alive took %d ms", renewal)
			if !testing.Short() && harness.Subject() == harness.Skiffd && renewal >= 100 {
				t.Error("that is not under 100 ms")
			}
		})
	}
}

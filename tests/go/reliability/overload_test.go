package reliability

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"skiff/tests/harness"
)

var (
	wholeScan = &pb.RangeRequest{Key: []byte("scan/"), RangeEnd: []byte("scan0")}
	// A client that takes in no more than it must, and so leaves the rest with the server.
	smallWindow = grpc.WithStaticStreamWindowSize(64 << 10)
)

// loaded starts a server with default flags, and 20 MB under scan/.
func loaded(t *testing.T) *harness.Server {
	server := harness.Start(t, harness.Skiffd)
	client, random := server.Client(), rand.New(rand.NewPCG(*seed, 0))
	for i := range 100 {
		var puts []clientv3.Op
		for j := range 100 {
			puts = append(puts, clientv3.OpPut(fmt.Sprint("scan/", i, "/", j), string(noise(random, 2000))))
		}
		_, err := client.Txn(harness.Context(t)).Then(puts...).Commit()
		check(t, err)
	}
	return server
}

func TestBystander(t *testing.T) { harness.StandBy(t) }

// conclude is for when the load has ended. It gives the bystander's longest wait, in milliseconds.
func conclude(t *testing.T, b harness.Bystander, server *harness.Server) int {
	t.Helper()
	renewal, health := b.Dismiss()
	peak := server.MemoryMiB("VmHWM")
	t.Logf("peak memory %.0f MiB; slowest keep-alive %d ms, and /health %d ms", peak, renewal, health)
	if !testing.Short() && peak > 1024 {
		t.Error("that is over 1 GiB")
	}
	server.AwaitRest()
	return max(renewal, health)
}

func connections(server *harness.Server, count int, options ...grpc.DialOption) (all []*grpc.ClientConn) {
	for range count {
		all = append(all, server.Dial(options...))
	}
	return all
}

func TestOverloadByScansAndWrites(t *testing.T) {
	server := loaded(t)
	b := harness.StartBystander(t, server)
	readers, writers := connections(server, 16), connections(server, 8)
	var scans, refusedScans atomic.Int64
	stopScans := harness.Crowd(t, 128, func(member, _ int) {
		switch err := readers[member%16].Invoke(t.Context(), pb.KV_Range_FullMethodName, wholeScan, nil, grpc.ForceCodecV2(harness.Discard{})); {
		case err == nil:
			scans.Add(1)
		case harness.IsRefusal(err):
			refusedScans.Add(1)
			time.Sleep(100 * time.Millisecond)
		default:
			t.Errorf("a scan: %v", err)
		}
	})
	var accepted atomic.Int64
	var refused sync.Map
	value := noise(rand.New(rand.NewPCG(*seed, 1)), 10_000)
	stopWrites := harness.Crowd(t, 4096, func(member, round int) {
		key := fmt.Sprint("flood/", member, "/", round)
		switch _, err := pb.NewKVClient(writers[member%8]).Put(t.Context(), &pb.PutRequest{Key: []byte(key), Value: value}); {
		case err == nil:
			accepted.Add(1)
		case harness.IsRefusal(err):
			refused.Store(key, true)
			time.Sleep(100 * time.Millisecond)
		default:
			t.Errorf("a put: %v", err)
		}
	})
	time.Sleep(harness.Scaled(2*time.Second, 30*time.Second))
	stopWrites()
	stopScans()
	if conclude(t, b, server) > 500 && !testing.Short() {
		t.Error("that is over half a second")
	}

	stored, err := server.Client().Get(harness.Context(t), "flood/", clientv3.WithPrefix(), clientv3.WithKeysOnly())
	check(t, err)
	for _, kv := range stored.Kvs {
		if _, was := refused.Load(string(kv.Key)); was {
			t.Fatalf("%s was refused, and applied", kv.Key)
		}
	}
	if stored.Count != accepted.Load() {
		t.Errorf("%d puts were acknowledged, and %d applied", accepted.Load(), stored.Count)
	}
	refusedPuts := 0
	for range refused.Range {
		refusedPuts++
	}
	t.Logf("%d scans served and %d refused; %d puts served and %d refused", scans.Load(), refusedScans.Load(), accepted.Load(), refusedPuts)
}

// Capacity is the number of writes that may run and wait. A client that is refused pauses.
func TestOverloadAtTenTimesCapacity(t *testing.T) {
	const capacity = 256
	server := harness.Start(t, harness.Skiffd, "--admission-writes=128", "--admission-writes-queue=128")
	writers, value := connections(server, 8), make([]byte, 256)
	rate := func(clients int) (float64, int64) {
		var served, refused atomic.Int64
		start := time.Now()
		stop := harness.Crowd(t, clients, func(member, round int) {
			put := &pb.PutRequest{Key: fmt.Append(nil, member%capacity, "/", round%100), Value: value}
			if _, err := pb.NewKVClient(writers[member%8]).Put(t.Context(), put); harness.IsRefusal(err) {
				refused.Add(1)
				time.Sleep(time.Duration(100+rand.IntN(800)) * time.Millisecond)
			} else if served.Add(1); err != nil {
				t.Error(err)
			}
		})
		time.Sleep(harness.Scaled(300*time.Millisecond, 8*time.Second))
		perSecond := float64(served.Load()) / time.Since(start).Seconds()
		stop()
		return perSecond, refused.Load()
	}
	peak := 0.0
	for _, clients := range []int{capacity / 4, capacity / 2, capacity} {
		served, refused := rate(clients)
		if peak = max(peak, served); refused > 0 {
			t.Errorf("%d clients met %d refusals", clients, refused)
		}
	}
	served, refused := rate(10 * capacity)
	t.Logf("%.0f puts a second at the peak, and %.0f (%.0f%%) with %d refusals", peak, served, 100*served/peak, refused)
	if !testing.Short() && served < 0.8*peak {
		t.Error("that is under 80%")
	}
}

func TestOverloadByWatchersThatDoNotRead(t *testing.T) {
	server := harness.Start(t, harness.Skiffd)
	client, idle := server.Client(), connections(server, 20, smallWindow)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for i := range harness.Scaled(500, 10_000) {
		stream, err := pb.NewWatchClient(idle[i%20]).Watch(ctx)
		check(t, err)
		check(t, stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("key")}}}))
		_, err = stream.Recv()
		check(t, err)
	}
	b := harness.StartBystander(t, server)
	reader := client.Watch(ctx, "key", clientv3.WithRev(2))
	start, puts := time.Now(), harness.Scaled(50, 2000)
	for i := range puts {
		size := 1000
		if i%10 == 5 {
			size = 500_000
		}
		_, err := client.Put(ctx, "key", string(make([]byte, size)))
		check(t, err)
	}
	written := time.Since(start)
	// One that does read must not starve behind the rest.
	for seen := 0; seen < puts; {
		reply := <-reader
		check(t, reply.Err())
		seen += len(reply.Events)
	}
	t.Logf("the puts took %v, and a watcher that reads had them all after %v", written.Round(time.Millisecond), time.Since(start).Round(time.Millisecond))
	leave()
	conclude(t, b, server)
}

func TestOverloadByClientsThatDoNotReadOrVanish(t *testing.T) {
	server := loaded(t)
	b := harness.StartBystander(t, server)
	stop := harness.Crowd(t, 16, func(_, round int) {
		connection := server.Dial(smallWindow)
		defer connection.Close()
		for i := range 16 {
			method, request := pb.KV_Range_FullMethodName, any(wholeScan)
			if i%2 == 1 {
				method, request = pb.KV_Put_FullMethodName, &pb.PutRequest{Key: fmt.Append(nil, i), Value: make([]byte, 30_000), PrevKv: true}
			}
			stream, err := connection.NewStream(t.Context(), &grpc.StreamDesc{}, method)
			if err != nil {
				t.Error(err)
				return
			}
			_ = stream.SendMsg(request)
		}
		time.Sleep(time.Duration(round%2) * harness.Scaled(time.Second, 7*time.Second))
	})
	time.Sleep(harness.Scaled(time.Second, 20*time.Second))
	stop()
	conclude(t, b, server)
	check(t, server.Dial().Invoke(harness.Context(t), pb.KV_Range_FullMethodName, wholeScan, &pb.RangeResponse{}))
}

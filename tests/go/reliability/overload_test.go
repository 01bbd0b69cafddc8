package reliability

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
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

// TestBystander is no test by itself. In a process of its own, away from the scheduler of the flood's
// client, it keeps short leases alive and asks for /health, and prints its longest wait for each.
func TestBystander(t *testing.T) {
	url := os.Getenv("SKIFF_BYSTAND")
	if url == "" {
		t.Skip("the overload checks run it")
	}
	client, err := clientv3.NewFromURL(url)
	check(t, err)
	defer client.Close()
	var leases []clientv3.LeaseID
	for range 10 {
		lease, err := client.Grant(harness.Context(t), 3)
		check(t, err)
		leases = append(leases, lease.ID)
	}
	var longest [2]time.Duration
	stop := crowd(t, 2, func(member, round int) {
		time.Sleep(20 * time.Millisecond)
		start := time.Now()
		if member == 0 {
			if _, err := client.KeepAliveOnce(t.Context(), leases[round%len(leases)]); err != nil {
				t.Errorf("a renewal: %v", err)
			}
		} else if response, err := http.Get(url + "/health"); err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("/health: %v %v", response, err)
		} else {
			response.Body.Close()
		}
		longest[member] = max(longest[member], time.Since(start))
	})
	ended, cancel := signal.NotifyContext(t.Context(), syscall.SIGTERM)
	defer cancel()
	fmt.Println("standing by")
	<-ended.Done()
	stop()
	fmt.Println(longest[0].Milliseconds(), longest[1].Milliseconds())
}

type bystander struct{ *harness.Process }

func startBystander(t *testing.T, server *harness.Server) bystander {
	cmd := exec.Command(os.Args[0], "-test.run=^TestBystander$")
	cmd.Env = []string{"SKIFF_BYSTAND=" + server.URL}
	b := bystander{harness.Spawn(t, cmd)}
	b.Await("standing by")
	return b
}

// conclude is for when the load has ended. It gives the longest wait, in milliseconds.
func (b bystander) conclude(t *testing.T, server *harness.Server) int {
	t.Helper()
	b.Signal(syscall.SIGTERM)
	var renewal, health int
	_, err := fmt.Sscanf(b.Succeed(), "standing by\n%d %d", &renewal, &health)
	check(t, err)
	peak := server.MemoryMiB("VmHWM")
	t.Logf("peak memory %.0f MiB; slowest keep-alive %d ms, and /health %d ms", peak, renewal, health)
	if !testing.Short() && peak > 1024 {
		t.Error("that is over 1 GiB")
	}
	harness.Eventually(t, "permits and memory to come back", func() bool {
		return metric(t, server, "skiff_admission_active")+metric(t, server, "skiff_admission_queued")+
			metric(t, server, "skiff_admission_memory_bytes")+metric(t, server, "etcd_debugging_mvcc_watch_stream_total") == 0
	})
	return max(renewal, health)
}

func connections(t *testing.T, server *harness.Server, count int, options ...grpc.DialOption) (all []*grpc.ClientConn) {
	for range count {
		all = append(all, dial(t, server, options...))
	}
	return all
}

func TestOverloadByScansAndWrites(t *testing.T) {
	server := loaded(t)
	b := startBystander(t, server)
	readers, writers := connections(t, server, 16), connections(t, server, 8)
	var scans, refusedScans atomic.Int64
	stopScans := crowd(t, 128, func(member, _ int) {
		switch err := readers[member%16].Invoke(t.Context(), pb.KV_Range_FullMethodName, wholeScan, nil, grpc.ForceCodecV2(discard{})); {
		case err == nil:
			scans.Add(1)
		case isRefusal(err):
			refusedScans.Add(1)
			time.Sleep(100 * time.Millisecond)
		default:
			t.Errorf("a scan: %v", err)
		}
	})
	var accepted atomic.Int64
	var refused sync.Map
	value := noise(rand.New(rand.NewPCG(*seed, 1)), 10_000)
	stopWrites := crowd(t, 4096, func(member, round int) {
		key := fmt.Sprint("flood/", member, "/", round)
		switch _, err := pb.NewKVClient(writers[member%8]).Put(t.Context(), &pb.PutRequest{Key: []byte(key), Value: value}); {
		case err == nil:
			accepted.Add(1)
		case isRefusal(err):
			refused.Store(key, true)
			time.Sleep(100 * time.Millisecond)
		default:
			t.Errorf("a put: %v", err)
		}
	})
	time.Sleep(scaled(2*time.Second, 30*time.Second))
	stopWrites()
	stopScans()
	if b.conclude(t, server) > 500 && !testing.Short() {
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
	writers, value := connections(t, server, 8), make([]byte, 256)
	rate := func(clients int) (float64, int64) {
		var served, refused atomic.Int64
		start := time.Now()
		stop := crowd(t, clients, func(member, round int) {
			put := &pb.PutRequest{Key: fmt.Append(nil, member%capacity, "/", round%100), Value: value}
			if _, err := pb.NewKVClient(writers[member%8]).Put(t.Context(), put); isRefusal(err) {
				refused.Add(1)
				time.Sleep(time.Duration(100+rand.IntN(800)) * time.Millisecond)
			} else if served.Add(1); err != nil {
				t.Error(err)
			}
		})
		time.Sleep(scaled(300*time.Millisecond, 8*time.Second))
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
	client, idle := server.Client(), connections(t, server, 20, smallWindow)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for i := range scaled(500, 10_000) {
		stream, err := pb.NewWatchClient(idle[i%20]).Watch(ctx)
		check(t, err)
		check(t, stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("key")}}}))
		_, err = stream.Recv()
		check(t, err)
	}
	b := startBystander(t, server)
	reader := client.Watch(ctx, "key", clientv3.WithRev(2))
	start, puts := time.Now(), scaled(50, 2000)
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
	b.conclude(t, server)
}

func TestOverloadByClientsThatDoNotReadOrVanish(t *testing.T) {
	server := loaded(t)
	b := startBystander(t, server)
	stop := crowd(t, 16, func(_, round int) {
		connection := dial(t, server, smallWindow)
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
		time.Sleep(time.Duration(round%2) * scaled(time.Second, 7*time.Second))
	})
	time.Sleep(scaled(time.Second, 20*time.Second))
	stop()
	b.conclude(t, server)
	check(t, dial(t, server).Invoke(harness.Context(t), pb.KV_Range_FullMethodName, wholeScan, &pb.RangeResponse{}))
}

package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"skiff/tests/harness"
)

// grantMany grants the leases 1 to count, and puts a key leased/ID under each.
func grantMany(t *testing.T, client *clientv3.Client, count, ttl int64) {
	var (
		ctx     = harness.Context(t)
		last    atomic.Int64
		running sync.WaitGroup
	)
	// Few enough that a small write budget admits them all.
	for range 16 {
		running.Go(func() {
			for id := last.Add(1); id <= count; id = last.Add(1) {
				_, err := rawLeases(client).LeaseGrant(ctx, leaseGrant(id, ttl))
				if err == nil {
					_, err = client.Put(ctx, fmt.Sprint("leased/", id), "", clientv3.WithLease(clientv3.LeaseID(id)))
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

func TestRestartsDoNotKeepADeadLeaseAlive(t *testing.T) {
	betterThanEtcd(t)
	if testing.Short() {
		t.Skip("takes ten seconds; LeasesTest shows the same on a moved clock")
	}
	t.Parallel()
	const ttl, run = 5 * time.Second, 2 * time.Second
	server := harness.Start(t, subject())
	client, asked := server.Client(), time.Now()
	lease := grant(t, client, int64(ttl.Seconds()))
	put(t, client, "k", "", clientv3.WithLease(lease))

	// The promise is about twice the TTL of running time.
	for runs := 0; len(contents(t, client, "k")) > 0; runs++ {
		if runs > int(3*ttl/run) {
			t.Fatalf("the lease outlived %d runs", runs)
		}
		time.Sleep(run)
		server.Kill()
		server.Restart()
	}
	if lived := time.Since(asked); lived < ttl {
		t.Errorf("the lease ended early, after %v", lived)
	}
	left, err := client.TimeToLive(harness.Context(t), lease)
	check(t, err)
	equal(t, "the TTL", left.TTL, -1)
}

func TestRenewedLeasesSurviveOverloadAndAPause(t *testing.T) {
	betterThanEtcd(t)
	t.Parallel()
	const ttl = 3
	leases, overload, pause := int64(1000), 8*time.Second, 4*time.Second
	if testing.Short() {
		leases, overload, pause = 200, 3500*time.Millisecond, 0
	}
	server := harness.Start(t, subject(), "--admission-writes=16", "--admission-writes-queue=0")
	holder, flooder, ctx := server.Client(), server.Client(), harness.Context(t)
	renewals, err := rawLeases(holder).LeaseKeepAlive(ctx)
	check(t, err)
	renewAll := func() {
		for id := range leases {
			check(t, renewals.Send(&pb.LeaseKeepAliveRequest{ID: id + 1}))
		}
		for range leases {
			renewed, err := renewals.Recv()
			check(t, err)
			if renewed.TTL != ttl {
				t.Fatalf("lease %d was lost", renewed.ID)
			}
		}
	}
	grantMany(t, holder, leases, ttl)

	var (
		refused atomic.Int64
		writers sync.WaitGroup
	)
	flooding, stop := context.WithCancel(ctx)
	defer writers.Wait()
	defer stop()
	for range 64 {
		writers.Go(func() {
			for flooding.Err() == nil {
				_, err := rawKV(flooder).Put(flooding, &pb.PutRequest{Key: []byte("flood")})
				if status.Code(err) == codes.ResourceExhausted {
					refused.Add(1)
				}
			}
		})
	}
	for end := time.Now().Add(overload); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
		renewAll()
	}
	if pause > 0 {
		server.Pause()
		time.Sleep(pause)
		server.Resume()
	}
	renewAll()
	equal(t, "the count of keys", int64(len(contents(t, holder, "leased/"))), leases)
	if refused.Load() == 0 {
		t.Error("the writers did not overload the server")
	}
}

func TestMassExpiryDeletesEachKeyOnceEvenWithoutSpace(t *testing.T) {
	t.Parallel()
	leases, ttl := int64(10_000), int64(10)
	if testing.Short() {
		leases, ttl = 500, 3
	}
	client := harness.Start(t, subject(), "--quota-backend-bytes", fmt.Sprint(smallQuota)).Client()
	events := watch(t, client, "leased/")
	grantMany(t, client, leases, ttl)
	fillStore(t, client)

	keys, revisions := map[string]bool{}, map[int64]bool{}
	for int64(len(keys)) < leases {
		for _, event := range nextEvents(t, events) {
			if event.Type != mvccpb.Event_DELETE {
				continue
			}
			if keys[string(event.Kv.Key)] || revisions[event.Kv.ModRevision] {
				t.Fatalf("%v repeats a key or shares a revision", event)
			}
			keys[string(event.Kv.Key)], revisions[event.Kv.ModRevision] = true, true
		}
	}
	left, err := client.Leases(harness.Context(t))
	check(t, err)
	equal(t, "the count of leases", len(left.Leases), 0)
}

func TestLeaseIsNotListedOnceAWatcherHasSeenItEnd(t *testing.T) {
	t.Parallel()
	const leases = 500
	client, ctx := harness.Start(t, harness.Skiffd).Client(), harness.Context(t)
	grantMany(t, client, leases, 600)
	events := watch(t, client, "leased/")
	var revokes sync.WaitGroup
	defer revokes.Wait()
	for id := range clientv3.LeaseID(leases) {
		revokes.Go(func() {
			if _, err := client.Revoke(ctx, id+1); err != nil {
				t.Error(err)
			}
		})
	}
	for left := leases; left > 0; {
		left -= len(nextEvents(t, events))
		listed, err := client.Leases(ctx)
		check(t, err)
		if len(listed.Leases) > left {
			t.Fatalf("%d leases are listed, but at most %d are left", len(listed.Leases), left)
		}
	}
}

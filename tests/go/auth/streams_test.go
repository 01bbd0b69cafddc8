package auth

import (
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	election "go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	lock "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"

	"skiff/tests/harness"
)

func (s streams) expectEvent(key string) {
	s.p.t.Helper()
	if got := s.expect(ok).(*pb.WatchResponse); len(got.Events) != 1 || string(got.Events[0].Kv.Key) != key {
		s.p.t.Fatalf("got %s, want an event for %s", show(got), key)
	}
}

func TestAWatchIsCheckedWhenItIsCreated(t *testing.T) {
	t.Parallel()
	p := secured(t)
	watches := p.open("reader", pb.Watch_Watch_FullMethodName)
	watches.send(watchOf("app/", "app1")).expect(denied)
	watches.send(watchOf("app/", "\x00")).expect(denied)
	watches.send(watchOf("", "")).expect(denied)
	watches.send(watchOf("app/", "app0")).expect(ok)
	p.put(ok, "root", "app0", 0)
	p.put(ok, "root", "app/1", 0)
	watches.expectEvent("app/1")

	// The stream's token has the rights of the moment.
	p.grant("reader", under("app0", authpb.Permission_READ))
	watches.send(watchOf("app/z", "app1")).expect(ok)
	p.revoke("reader", under("app/", authpb.Permission_READ))
	watches.send(watchOf("app/", "app0")).expect(denied)
	p.expect(ok, "root", pb.Auth_UserDelete_FullMethodName, &pb.AuthUserDeleteRequest{Name: "reader"})
	watches.send(watchOf("app0", "")).expect(invalidToken)
	p.put(ok, "root", "app/2", 0)
	watches.expectEvent("app/2")
}

func TestStreamsOpenedBeforeAuthWasOn(t *testing.T) {
	t.Parallel()
	p := start(t)
	renewal := &pb.LeaseKeepAliveRequest{ID: p.lease(1)}
	watches, renewals := p.open(nobody, pb.Watch_Watch_FullMethodName), p.open(nobody, pb.Lease_LeaseKeepAlive_FullMethodName)
	watches.send(watchOf("app/key", "")).expect(ok)
	renewals.send(renewal).expect(ok)

	p.enable().mustLogin("root")
	watches.send(watchOf("app/key", "")).expect(noIdentity)
	renewals.send(renewal).expect(noIdentity)
	p.put(ok, "root", "app/key", 0)
	watches.expectEvent("app/key")
}

func TestALeaseWithAnothersKey(t *testing.T) {
	t.Parallel()
	p := secured(t)
	id := p.lease(1)
	p.put(ok, "owner", "app/key", id)
	renewals := p.open("owner", pb.Lease_LeaseKeepAlive_FullMethodName)
	renewals.send(&pb.LeaseKeepAliveRequest{ID: id}).expect(ok)

	p.put(denied, "outsider", "other/key", id)
	p.expect(denied, "outsider", pb.KV_Txn_FullMethodName, &pb.TxnRequest{Failure: []*pb.RequestOp{{
		Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte("other/key"), Lease: id}},
	}}})

	p.put(ok, "root", "other/key", id)
	renewals.send(&pb.LeaseKeepAliveRequest{ID: id}).expect(denied)
	p.put(denied, "owner", "app/key", id)
	p.expect(ok, "owner", pb.KV_Put_FullMethodName, &pb.PutRequest{Key: key, IgnoreLease: true})
	p.expect(denied, "owner", pb.Lease_LeaseRevoke_FullMethodName, &pb.LeaseRevokeRequest{ID: id})
	p.expect(denied, "owner", pb.Lease_LeaseTimeToLive_FullMethodName, &pb.LeaseTimeToLiveRequest{ID: id, Keys: true})
	p.expect(denied, "owner", pb.Lease_LeaseLeases_FullMethodName, &pb.LeaseLeasesRequest{})

	p.put(ok, "outsider", "other/key", 0)
	p.expect(ok, "owner", pb.Lease_LeaseRevoke_FullMethodName, &pb.LeaseRevokeRequest{ID: id})
}

// More keys than a read may look at before it has to start again as a scan.
func TestALeaseWithManyKeys(t *testing.T) {
	t.Parallel()
	p := secured(t)
	id := p.lease(1)
	for n := range int64(300) {
		p.put(ok, "root", named("app/", n), id)
	}
	for _, want := range []string{ok, denied} {
		p.expect(want, "owner", pb.Lease_LeaseKeepAlive_FullMethodName, &pb.LeaseKeepAliveRequest{ID: id})
		p.expect(want, "owner", pb.Lease_LeaseTimeToLive_FullMethodName, &pb.LeaseTimeToLiveRequest{ID: id, Keys: true})
		p.expect(want, "owner", pb.Lease_LeaseLeases_FullMethodName, &pb.LeaseLeasesRequest{})
		p.put(want, "owner", "app/key", id)
		p.put(ok, "root", "other/key", id)
	}
}

func TestLeasesExpireUnderAuth(t *testing.T) {
	t.Parallel()
	p := secured(t)
	watch := p.open("reader", pb.Watch_Watch_FullMethodName)
	watch.send(watchOf("app/key", "")).expect(ok)
	p.expect(ok, "owner", pb.Lease_LeaseGrant_FullMethodName, &pb.LeaseGrantRequest{ID: 1, TTL: 3})
	p.put(ok, "owner", "app/key", 1)
	watch.expectEvent("app/key")
	p.expect(ok, "root", pb.Auth_UserDelete_FullMethodName, &pb.AuthUserDeleteRequest{Name: "owner"})
	watch.expectEvent("app/key")
}

// awaitKey waits until both sides have the key.
func (p *pair) awaitKey(key string) {
	for _, s := range p.sides() {
		harness.Eventually(p.t, s.name+" to have "+key, func() bool {
			got := p.askOne(s, "root", etcdRPC(pb.KV_Range_FullMethodName), &pb.RangeRequest{Key: []byte(key)})
			return got.is(ok) && got.reply.(*pb.RangeResponse).Count == 1
		})
	}
}

func TestALockPassesBetweenUsers(t *testing.T) {
	t.Parallel()
	p := secured(t)
	name := []byte("app/lock")
	held := p.expect(ok, "root", lock.Lock_Lock_FullMethodName, &lock.LockRequest{Name: name, Lease: p.lease(1)}).(*lock.LockResponse)
	waiter := p.open("owner", lock.Lock_Lock_FullMethodName).send(&lock.LockRequest{Name: name, Lease: p.lease(2)})
	p.awaitKey("app/lock/2")

	p.expect(denied, "outsider", lock.Lock_Lock_FullMethodName, &lock.LockRequest{Name: name, Lease: p.lease(3)})
	p.expect(denied, "owner", lock.Lock_Lock_FullMethodName, &lock.LockRequest{Name: name, Lease: p.lease(4, "other/key")})
	// Its own key is not enough, since a contender reads the whole line.
	p.grant("outsider", &authpb.Permission{Key: []byte("app/lock/3"), PermType: authpb.Permission_READWRITE})
	p.expect(denied, "outsider", lock.Lock_Lock_FullMethodName, &lock.LockRequest{Name: name, Lease: 3})
	p.expect(denied, "outsider", lock.Lock_Unlock_FullMethodName, &lock.UnlockRequest{Key: held.Key})
	p.expect(noIdentity, nobody, lock.Lock_Lock_FullMethodName, &lock.LockRequest{Name: name})

	p.expect(ok, "root", lock.Lock_Unlock_FullMethodName, &lock.UnlockRequest{Key: held.Key})
	if got := waiter.expect(ok).(*lock.LockResponse); string(got.Key) != "app/lock/2" {
		t.Errorf("the waiter got %s", show(got))
	}
}

func TestAnElectionPassesBetweenUsers(t *testing.T) {
	t.Parallel()
	p := secured(t)
	first := elected(p, 1)
	observer := p.open("reader", election.Election_Observe_FullMethodName).send(&election.LeaderRequest{Name: first.Name})
	expectLeader := func(value string) {
		t.Helper()
		if got := observer.expect(ok).(*election.LeaderResponse); string(got.Kv.Value) != value {
			t.Fatalf("the observer saw %s, want %s", show(got), value)
		}
	}
	expectLeader("root")
	candidate := p.open("owner", election.Election_Campaign_FullMethodName).
		send(&election.CampaignRequest{Name: first.Name, Lease: p.lease(2), Value: []byte("owner")})
	p.awaitKey(string(first.Name) + "/2")

	p.expect(denied, "reader", election.Election_Resign_FullMethodName, &election.ResignRequest{Leader: first})
	p.expect(ok, "root", election.Election_Resign_FullMethodName, &election.ResignRequest{Leader: first})
	second := candidate.expect(ok).(*election.CampaignResponse).Leader
	expectLeader("owner")
	p.expect(ok, "owner", election.Election_Proclaim_FullMethodName, &election.ProclaimRequest{Leader: second, Value: []byte("news")})
	expectLeader("news")
}

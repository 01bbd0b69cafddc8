package e2e

import (
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	"google.golang.org/grpc/codes"
)

var electionName = &v3electionpb.LeaderRequest{Name: []byte("e")}

func (r lockRig) campaign(lease int64, value string) (*v3electionpb.LeaderKey, error) {
	reply, err := r.elections.Campaign(r.ctx, &v3electionpb.CampaignRequest{Name: electionName.Name, Lease: lease, Value: []byte(value)})
	return reply.GetLeader(), err
}

func (r lockRig) proclaim(leader *v3electionpb.LeaderKey, value string) error {
	_, err := r.elections.Proclaim(r.ctx, &v3electionpb.ProclaimRequest{Leader: leader, Value: []byte(value)})
	return err
}

func (r lockRig) resign(leader *v3electionpb.LeaderKey) error {
	_, err := r.elections.Resign(r.ctx, &v3electionpb.ResignRequest{Leader: leader})
	return err
}

func (r lockRig) leaderValue() string {
	r.t.Helper()
	reply, err := r.elections.Leader(r.ctx, electionName)
	check(r.t, err)
	return string(reply.Kv.Value)
}

// observe returns a function that waits for the next value announced.
func (r lockRig) observe() func() string {
	stream, err := r.elections.Observe(r.ctx, electionName)
	check(r.t, err)
	return func() string {
		r.t.Helper()
		reply, err := stream.Recv()
		check(r.t, err)
		return string(reply.Kv.Value)
	}
}

func TestElectionFromCampaignToResignation(t *testing.T) {
	t.Parallel()
	r := startLockRig(t)
	_, err := r.elections.Leader(r.ctx, electionName)
	failsWith(t, err, codes.Unknown, "election: no leader")
	failsWith(t, r.proclaim(nil, ""), codes.Unknown, `"leader" field must be provided`)
	failsWith(t, r.resign(nil), codes.Unknown, `"leader" field must be provided`)

	lease := r.lease()
	large := strings.Repeat("v", 1<<20)
	leader, err := r.campaign(lease, large)
	check(t, err)
	equal(t, "the leader", fmt.Sprintf("%s %s %d %d", leader.Name, leader.Key, leader.Rev, leader.Lease), fmt.Sprintf("e e/%x 2 %d", lease, lease))
	for range 2 {
		again, err := r.campaign(lease, "second")
		check(t, err)
		equal(t, "the revision of a repeated campaign", again.Rev, 2)
	}
	equal(t, "the value", r.leaderValue(), "second")
	equal(t, "the revision after one change of value", put(t, r.client, "mark", ""), 4)

	stale := &v3electionpb.LeaderKey{Key: leader.Key, Rev: 1, Lease: lease}
	failsWith(t, r.proclaim(stale, "stale"), codes.Unknown, "election: not leader")
	check(t, r.resign(stale))
	check(t, r.proclaim(&v3electionpb.LeaderKey{Key: leader.Key, Rev: leader.Rev}, "third"))
	stored, err := r.elections.Leader(r.ctx, electionName)
	check(t, err)
	equal(t, "the value", string(stored.Kv.Value), "third")
	granted, err := r.client.TimeToLive(r.ctx, clientv3.LeaseID(stored.Kv.Lease))
	check(t, err)
	equal(t, "the TTL after proclaiming without a lease", granted.GrantedTTL, 60)

	check(t, r.resign(leader))
	failsWith(t, r.proclaim(leader, "late"), codes.Unknown, "election: not leader")
	equal(t, "the candidates", contents(t, r.client, "e/"), map[string]string{})
}

func TestObserveFollowsValuesAndSuccessors(t *testing.T) {
	t.Parallel()
	r := startLockRig(t)
	next := r.observe()
	first, err := r.campaign(r.lease(), "first")
	check(t, err)
	equal(t, "the first leader", next(), "first")

	heir := r.lease()
	elected := r.enqueue("e", func() error { _, err := r.campaign(heir, "heir"); return err })
	for i := range 20 {
		check(t, r.proclaim(first, fmt.Sprint(i)))
	}
	for i := range 20 {
		equal(t, "the value proclaimed", next(), fmt.Sprint(i))
	}
	check(t, r.resign(first))
	check(t, <-elected)
	equal(t, "the successor", next(), "heir")
	equal(t, "what a newcomer sees", r.observe()(), "heir")

	r.revoke(heir)
	_, err = r.campaign(r.lease(), "after a vacancy")
	check(t, err)
	equal(t, "the next leader", next(), "after a vacancy")
}

func TestSlowObserverSurvivesCompaction(t *testing.T) {
	betterThanEtcd(t)
	t.Parallel()
	r := startLockRig(t)
	leader, err := r.campaign(r.lease(), "")
	check(t, err)
	next := r.observe()
	last := next()
	padding := strings.Repeat(" ", 512<<10)
	for i := range 60 {
		check(t, r.proclaim(leader, fmt.Sprintf("%02d%s", i, padding)))
	}
	_, err = r.client.Compact(r.ctx, put(t, r.client, "mark", ""))
	check(t, err)
	for last != "59" {
		value := strings.TrimSpace(next())
		if value <= last {
			t.Fatalf("%q came after %q", value, last)
		}
		last = value
	}
}

package e2e

import (
	"fmt"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

func TestExpiryDeletesAllKeysInOneRevision(t *testing.T) {
	t.Parallel()
	const ttl = 3
	client := harness.Start(t, harness.Skiffd).Client()
	events := watch(t, client, "svc/")
	put(t, client, "svc/unleased", "stays")

	asked := time.Now()
	lease := clientv3.WithLease(grant(t, client, ttl))
	reply, err := client.Txn(harness.Context(t)).Then(
		clientv3.OpPut("svc/a", "1", lease), clientv3.OpPut("svc/b", "2", lease), clientv3.OpPut("svc/c", "3", lease),
	).Commit()
	check(t, err)
	for puts := 0; puts < 4; {
		puts += len(nextEvents(t, events))
	}

	var seen []string
	for _, event := range nextEvents(t, events) {
		seen = append(seen, fmt.Sprintf("%v %s +%d", event.Type, event.Kv.Key, event.Kv.ModRevision-reply.Header.Revision))
	}
	if lived := time.Since(asked); lived < ttl*time.Second {
		t.Errorf("the lease ended early, after %v", lived)
	}
	equal(t, "events", seen, []string{"DELETE svc/a +1", "DELETE svc/b +1", "DELETE svc/c +1"})
	equal(t, "keys", contents(t, client, "svc/"), map[string]string{"svc/unleased": "stays"})
}

func TestRenewedLeaseOutlivesItsTTL(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, harness.Skiffd).Client()
	renewed := grant(t, client, 3)
	put(t, client, "renewed", "", clientv3.WithLease(renewed))
	_, err := client.KeepAlive(harness.Context(t), renewed)
	check(t, err)
	put(t, client, "neglected", "", clientv3.WithLease(grant(t, client, 4)))

	harness.Eventually(t, "the longer lease to expire", func() bool { return len(contents(t, client, "neglected")) == 0 })
	equal(t, "keys", contents(t, client, ""), map[string]string{"renewed": ""})
}

func TestTimeAwayDoesNotCountAgainstALease(t *testing.T) {
	t.Parallel()
	const ttl = 4
	type action = func(*harness.Server)
	for name, absence := range map[string]struct{ leave, resume action }{
		"paused":  {func(s *harness.Server) { s.Pause() }, func(s *harness.Server) { s.Resume() }},
		"stopped": {(*harness.Server).Stop, (*harness.Server).Restart},
		"killed":  {func(s *harness.Server) { s.Kill() }, (*harness.Server).Restart},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := harness.Start(t, harness.Skiffd)
			client := server.Client()
			lease := grant(t, client, ttl)
			put(t, client, "held", "", clientv3.WithLease(lease))

			absence.leave(server)
			time.Sleep((ttl + 1) * time.Second)
			absence.resume(server)

			left, err := client.TimeToLive(harness.Context(t), lease)
			check(t, err)
			if left.TTL < 1 {
				t.Errorf("the lease has %d seconds left", left.TTL)
			}
			equal(t, "keys", contents(t, client, ""), map[string]string{"held": ""})
			harness.Eventually(t, "the lease to expire", func() bool { return len(contents(t, client, "")) == 0 })
		})
	}
}

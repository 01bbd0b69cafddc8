package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// acknowledged is all that a server has promised to keep.
type acknowledged struct {
	sync.Mutex
	revisions  map[string]int64            // By key.
	leases     map[string]clientv3.LeaseID // By the key that is put under each.
	machineIDs map[string]int64            // By instance.
}

// fewest is how many promises of the rarest kind have been made.
func (a *acknowledged) fewest() int {
	a.Lock()
	defer a.Unlock()
	return min(len(a.revisions), len(a.leases), len(a.machineIDs))
}

// writeKey puts a key and its twin in one transaction.
func (a *acknowledged) writeKey(ctx context.Context, client *clientv3.Client, key string, options ...clientv3.OpOption) {
	reply, err := client.Txn(ctx).Then(clientv3.OpPut("key/"+key, key, options...), clientv3.OpPut("twin/"+key, key)).Commit()
	if err == nil {
		a.Lock()
		defer a.Unlock()
		a.revisions[key] = reply.Header.Revision
	}
}

func (a *acknowledged) writeLease(ctx context.Context, client *clientv3.Client, key string) {
	if lease, err := client.Grant(ctx, 3600); err == nil {
		a.Lock()
		a.leases[key] = lease.ID
		a.Unlock()
		a.writeKey(ctx, client, key, clientv3.WithLease(lease.ID))
	}
}

func (a *acknowledged) writeMachineID(ctx context.Context, t *testing.T, server *harness.Server, instance string) {
	run := acquire(server, instance, 16, "forever")
	defer context.AfterFunc(ctx, run.Kill)()
	if run.Wait() != 0 {
		return
	}
	var record machineRecord
	if err := json.Unmarshal([]byte(run.Stdout.String()), &record); err != nil {
		t.Error(err)
	}
	a.Lock()
	defer a.Unlock()
	a.machineIDs[instance] = record.MachineID
}

func (a *acknowledged) verify(t *testing.T, server *harness.Server) {
	client, ctx := server.Client(), harness.Context(t)

	stored, err := client.Get(ctx, "key/", clientv3.WithPrefix())
	check(t, err)
	twins := contents(t, client, "twin/")
	equal(t, "the count of twins", len(twins), len(stored.Kvs))
	revisions := map[string]int64{}
	for _, kv := range stored.Kvs {
		key := strings.TrimPrefix(string(kv.Key), "key/")
		revisions[key] = kv.ModRevision
		equal(t, "the value of "+key, string(kv.Value), key)
		equal(t, "the twin of "+key, twins["twin/"+key], key)
		equal(t, "the lease of "+key, clientv3.LeaseID(kv.Lease), a.leases[key])
	}
	for key, revision := range a.revisions {
		equal(t, "the revision of "+key, revisions[key], revision)
	}

	for key, id := range a.leases {
		lease, err := client.TimeToLive(ctx, id, clientv3.WithAttachedKeys())
		check(t, err)
		equal(t, "the TTL of the lease for "+key, lease.GrantedTTL, 3600)
		equal(t, "whether the lease owns "+key, len(lease.Keys) == 1, revisions[key] != 0)
	}

	owners := machineIDOwners(t, server)
	for instance, id := range a.machineIDs {
		equal(t, fmt.Sprint("the owner of machine id ", id), owners[id], instance)
	}
}

func TestKillLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	rounds := 20
	if testing.Short() {
		rounds = 3
	}
	server := harness.Start(t, harness.Skiffd)
	promised := &acknowledged{revisions: map[string]int64{}, leases: map[string]clientv3.LeaseID{}, machineIDs: map[string]int64{}}

	for round := 0; round < rounds && !t.Failed(); round++ {
		client, goal := server.Client(), promised.fewest()+5
		ctx, cancel := context.WithCancel(harness.Context(t))
		var writers sync.WaitGroup
		for writer := range 10 {
			writers.Go(func() {
				for i := 0; ctx.Err() == nil; i++ {
					switch name := fmt.Sprintf("%d-%d-%d", round, writer, i); {
					case writer < 2:
						promised.writeMachineID(ctx, t, server, name)
					case writer < 4:
						promised.writeLease(ctx, client, name)
					default:
						promised.writeKey(ctx, client, name)
					}
				}
			})
		}
		func() {
			defer writers.Wait()
			defer cancel()
			harness.Eventually(t, "writes of every kind", func() bool { return promised.fewest() >= goal })
			server.Kill()
		}()
		server.Restart()
		promised.verify(t, server)
	}
	t.Logf("kept %d keys, %d leases and %d machine ids", len(promised.revisions), len(promised.leases), len(promised.machineIDs))
}

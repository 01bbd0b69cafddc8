package e2e

import (
	"crypto/rand"
	"fmt"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"

	"skiff/tests/harness"
)

const (
	smallQuota  = 4 << 20
	noSpaceText = "etcdserver: mvcc: database space exceeded"
)

// fillStore puts values that do not compress under fill/, until one is refused for want of space.
func fillStore(t *testing.T, client *clientv3.Client) {
	t.Helper()
	ctx, value := harness.Context(t), make([]byte, 100_000)
	for i := range 20 * smallQuota / len(value) {
		rand.Read(value)
		if _, err := rawKV(client).Put(ctx, &pb.PutRequest{Key: fmt.Append(nil, "fill/", i), Value: value}); err != nil {
			failsWith(t, err, codes.ResourceExhausted, noSpaceText)
			return
		}
	}
	t.Fatal("the quota refused nothing")
}

// fillAndFreeStore checks what a full store refuses and allows, then deletes and compacts it all.
func fillAndFreeStore(t *testing.T) (*harness.Server, *clientv3.Client) {
	server := harness.Start(t, subject(), "--quota-backend-bytes", fmt.Sprint(smallQuota))
	client, ctx := server.Client(), harness.Context(t)
	fillStore(t, client)
	_, err := rawLeases(client).LeaseGrant(ctx, leaseGrant(0, 60))
	failsWith(t, err, codes.ResourceExhausted, noSpaceText)

	first, err := client.Get(ctx, "fill/0")
	check(t, err)
	// As Kubernetes deletes.
	deleted, err := client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision("fill/0"), "=", first.Kvs[0].ModRevision)).
		Then(clientv3.OpDelete("fill/0")).Else(clientv3.OpGet("fill/0")).Commit()
	check(t, err)
	equal(t, "whether the transaction deleted", deleted.Succeeded, true)
	all, err := client.Delete(ctx, "fill/", clientv3.WithPrefix())
	check(t, err)
	compactAt(t, client, all.Header.Revision)
	return server, client
}

func TestFullStoreRecoversByEtcdsProcedure(t *testing.T) {
	t.Parallel()
	server, client := fillAndFreeStore(t)
	_, err := client.Defragment(harness.Context(t), server.URL)
	check(t, err)
	_, err = client.AlarmDisarm(harness.Context(t), &clientv3.AlarmMember{})
	check(t, err)
	put(t, client, "after", "")
}

func TestFullStoreRecoversWithoutDefragmentOrDisarm(t *testing.T) {
	betterThanEtcd(t)
	t.Parallel()
	_, client := fillAndFreeStore(t)
	ctx := harness.Context(t)
	harness.Eventually(t, "a put to be accepted", func() bool {
		_, err := client.Put(ctx, "after", "")
		return err == nil
	})
	alarms, err := client.AlarmList(ctx)
	check(t, err)
	equal(t, "the count of alarms", len(alarms.Alarms), 0)
}

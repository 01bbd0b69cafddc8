package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"skiff/tests/harness"
)

func TestExcessWritesAreRefusedWhileKeepAlivesGoOn(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd, "--admission-writes=1", "--admission-writes-queue=0")
	client, ctx := server.Client(), harness.Context(t)
	lease := grant(t, client, 60)
	before := put(t, client, "before", "")

	// The bare stub shows the code on the wire, and never retries.
	kv := etcdserverpb.NewKVClient(client.ActiveConnection())
	var (
		mu       sync.Mutex
		accepted = map[string]string{}
		refused  atomic.Int64
		writers  sync.WaitGroup
	)
	flooding, stop := context.WithCancel(ctx)
	defer writers.Wait()
	defer stop()
	for writer := range 32 {
		writers.Go(func() {
			for i := 0; flooding.Err() == nil; i++ {
				key := fmt.Sprintf("flood/%d/%d", writer, i)
				_, err := kv.Put(ctx, &etcdserverpb.PutRequest{Key: []byte(key)})
				switch s := status.Convert(err); {
				case err == nil:
					mu.Lock()
					accepted[key] = ""
					mu.Unlock()
				case s.Code() == codes.ResourceExhausted && s.Message() == "etcdserver: too many requests":
					refused.Add(1)
				default:
					t.Errorf("put %s: %v", key, err)
					stop()
				}
			}
		})
	}

	// Refusals fall between every two renewals, so all of them happen under overload.
	for range 20 {
		seen := refused.Load()
		harness.Eventually(t, "more refusals", func() bool { return refused.Load() > seen+10 || t.Failed() })
		renewed, err := client.KeepAliveOnce(ctx, lease)
		check(t, err)
		equal(t, "the renewed TTL", renewed.TTL, 60)
	}
	stop()
	writers.Wait()

	if len(accepted) == 0 {
		t.Error("no write was admitted")
	}
	equal(t, "keys", contents(t, client, "flood/"), accepted)
	equal(t, "the next revision", put(t, client, "after", ""), before+int64(len(accepted))+1)
}

func TestDefaultBudgetsAdmitAThousandCallers(t *testing.T) {
	t.Parallel()
	client, ctx := harness.Start(t, harness.Skiffd).Client(), harness.Context(t)
	var callers sync.WaitGroup
	for caller := range 1000 {
		callers.Go(func() {
			key := fmt.Sprint("caller/", caller)
			_, err := client.Put(ctx, key, "")
			if err == nil {
				_, err = client.Get(ctx, key)
			}
			if err != nil {
				t.Errorf("%s: %v", key, err)
			}
		})
	}
	callers.Wait()
	equal(t, "the count of keys", len(contents(t, client, "caller/")), 1000)
}

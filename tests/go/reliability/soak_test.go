package reliability

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

var soakFor = flag.Duration("soak", 30*time.Minute, "how long the soak runs, without -short")

// What Kubernetes does, in a small and busy cluster: objects are swapped, deleted and made anew, events
// end with their leases, lists are paged, watches come and go, and history is compacted.
func TestSoak(t *testing.T) {
	const periods, writers = 30, 4
	period, objects := harness.Scaled(100*time.Millisecond, *soakFor/periods), harness.Scaled(50, 2500)
	server := harness.Start(t, harness.Skiffd)
	client, ctx := server.Client(), t.Context()
	must := func(_ any, err error) {
		if err != nil {
			t.Error(err)
		}
	}

	type object struct {
		key      string
		modified int64
	}
	var mu sync.Mutex
	var latencies []time.Duration
	var owned [writers][]object
	var randoms [writers]*rand.Rand
	for i := range writers {
		owned[i], randoms[i] = make([]object, objects), rand.New(rand.NewPCG(*seed, uint64(i)))
	}
	stopWriters := harness.Crowd(t, writers, func(i, round int) {
		o := &owned[i][round%objects]
		if o.key != "" && randoms[i].IntN(5) == 0 {
			must(client.Delete(ctx, o.key))
			*o = object{}
		}
		if o.key == "" {
			o.key = fmt.Sprintf("/registry/pods/%x", randoms[i].Uint64())
		}
		start := time.Now()
		done, err := client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(o.key), "=", o.modified)).
			Then(clientv3.OpPut(o.key, string(noise(randoms[i], 2000)))).Else(clientv3.OpGet(o.key)).Commit()
		if err != nil || !done.Succeeded {
			t.Errorf("%v %v", done, err)
			return
		}
		o.modified = done.Header.Revision
		mu.Lock()
		latencies = append(latencies, time.Since(start))
		mu.Unlock()
		time.Sleep(10 * time.Millisecond)
	})
	stopEvents := harness.Crowd(t, 1, func(_, round int) {
		lease, err := client.Grant(ctx, 60)
		must(lease, err)
		for i := 0; i < 20 && err == nil; i++ {
			must(client.Put(ctx, fmt.Sprint("/registry/events/", round, "/", i), "event", clientv3.WithLease(lease.ID)))
			time.Sleep(20 * time.Millisecond)
		}
	})
	stopInformers := harness.Crowd(t, 2, func(int, int) {
		informer, err := clientv3.NewFromURL(server.URL)
		if must(informer, err); err != nil {
			return
		}
		defer informer.Close()
		brief, cancel := context.WithTimeout(ctx, period/3)
		defer cancel()
		revision := int64(0)
		for key := "/registry/pods/"; key != ""; {
			page, err := informer.Get(brief, key, clientv3.WithRange("/registry/pods0"), clientv3.WithLimit(500), clientv3.WithRev(revision))
			if key = ""; err == nil && page.More {
				key, revision = string(page.Kvs[len(page.Kvs)-1].Key)+"\x00", cmp.Or(revision, page.Header.Revision)
			}
		}
		for range informer.Watch(brief, "/registry/", clientv3.WithPrefix(), clientv3.WithPrevKV(), clientv3.WithRev(revision)) {
		}
	})

	names := []string{"memory (MiB)", "disk (MiB)", "descriptors", "median write (ms)"}
	series := make([][]float64, len(names))
	for floor, compacted := int64(0), int64(0); len(series[0]) < periods; {
		time.Sleep(period)
		now, err := client.Get(ctx, "any")
		check(t, err)
		if floor > compacted {
			must(client.Compact(ctx, floor))
		}
		compacted, floor = floor, now.Header.Revision
		mu.Lock()
		recent := append(latencies, 0)
		latencies = nil
		mu.Unlock()
		slices.Sort(recent)
		for i, value := range []float64{server.MemoryMiB("VmRSS"), sizeMiB(server.DataDir),
			server.Metric("process_open_fds"), recent[len(recent)/2].Seconds() * 1000} {
			series[i] = append(series[i], value)
		}
	}
	stopWriters()
	stopEvents()
	stopInformers()

	for i, name := range names {
		middle, last := median(series[i][periods/3:2*periods/3]), median(series[i][2*periods/3:])
		t.Logf("%s: %.1f in the middle third, %.1f in the last; %.1f", name, middle, last, series[i])
		if !testing.Short() && last > 1.25*middle+1 {
			t.Errorf("%s does not level off", name)
		}
	}
	for _, o := range slices.Concat(owned[:]...) {
		if found, err := client.Get(ctx, o.key); o.key != "" && (err != nil || found.Count != 1 || found.Kvs[0].ModRevision != o.modified) {
			t.Fatalf("%+v: %v %v", o, found, err)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func sizeMiB(directory string) (size float64) {
	// Files come and go meanwhile.
	_ = filepath.Walk(directory, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += float64(info.Size()) / mib
		}
		return nil
	})
	return size
}

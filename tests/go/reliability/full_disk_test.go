package reliability

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"skiff/tests/harness"
)

// A volume is a small file system with a server on it.
type volume struct {
	*harness.Server
	t      *testing.T
	path   string
	client *clientv3.Client
	random *rand.Rand
	stored map[string]string // What has been acknowledged.
}

// onSmallVolume runs test on $SKIFF_SMALL_VOLUME, or else on 256 MB of tmpfs. To mount that without
// being root, the test starts itself again in namespaces of its own.
func onSmallVolume(t *testing.T, test func(*volume)) {
	path := os.Getenv("SKIFF_SMALL_VOLUME")
	if path == "" && os.Getenv("SKIFF_MAY_MOUNT") == "" {
		t.Parallel()
		if output, err := exec.Command("unshare", "--map-root-user", "--mount", "true").CombinedOutput(); err != nil {
			t.Skipf("this machine allows no user namespaces; set SKIFF_SMALL_VOLUME instead: %v %s", err, output)
		}
		again := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount", os.Args[0], "-test.v",
			"-test.run=^"+t.Name()+"$", fmt.Sprint("-test.short=", testing.Short()), fmt.Sprint("-seed=", *seed))
		again.Env = append(os.Environ(), "SKIFF_MAY_MOUNT=1")
		output, err := again.CombinedOutput()
		t.Logf("%s", output)
		check(t, err)
		return
	}
	if path == "" {
		mount := t.TempDir()
		check(t, syscall.Mount("tmpfs", mount, "tmpfs", 0, "size=256000000"))
		t.Cleanup(func() { check(t, syscall.Unmount(mount, syscall.MNT_DETACH)) })
		path = mount
	}
	path, err := os.MkdirTemp(path, "")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(path) })
	server := harness.Start(t, harness.Skiffd, "--data-dir", filepath.Join(path, "data"))
	v := &volume{server, t, path, server.Client(), rand.New(rand.NewPCG(*seed, 0)), map[string]string{}}
	test(v)
	v.checkKeys()
	v.Stop()
	v.Skiffctl("verify", "--data-dir", filepath.Join(path, "data")).Succeed()
}

// write puts about 100 KB, as one value or as many.
func (v *volume) write(prefix string, pieces int) error {
	txn, values := &pb.TxnRequest{}, map[string]string{}
	for range pieces {
		put := &pb.PutRequest{Key: fmt.Appendf(nil, "%s/%x", prefix, v.random.Uint64()), Value: noise(v.random, 100_000/pieces)}
		txn.Success = append(txn.Success, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}})
		values[string(put.Key)] = string(put.Value)
	}
	_, err := clientv3.RetryKVClient(v.client).Txn(harness.Context(v.t), txn)
	for key, value := range values {
		if err == nil {
			v.stored[key] = value
		}
	}
	return err
}

func isNoSpace(err error) bool { return errors.Is(rpctypes.Error(err), rpctypes.ErrNoSpace) }

func (v *volume) awaitWriting() {
	start := time.Now()
	harness.Eventually(v.t, "writing to resume", func() bool { return v.write("after", 1) == nil })
	v.t.Logf("writing resumed in %v", time.Since(start).Round(time.Millisecond))
	harness.Eventually(v.t, "the alarm to clear", v.isHealthy)
}

func (v *volume) isHealthy() bool {
	return harness.Fetch(v.t, "GET", v.URL+"/health", "").Status == 200
}

func (v *volume) checkKeys() {
	v.t.Helper()
	found, err := v.client.Get(harness.Context(v.t), "", clientv3.WithPrefix())
	check(v.t, err)
	matches := 0
	for _, kv := range found.Kvs {
		if value, is := v.stored[string(kv.Key)]; is && value == string(kv.Value) {
			matches++
		}
	}
	if matches != len(v.stored) {
		v.t.Fatalf("%d of %d keys are there", matches, len(v.stored))
	}
}

func (v *volume) lease(ttl int64) clientv3.LeaseID {
	lease, err := v.client.Grant(harness.Context(v.t), ttl)
	check(v.t, err)
	_, err = v.client.Put(harness.Context(v.t), fmt.Sprint("leased/", ttl), "", clientv3.WithLease(lease.ID))
	check(v.t, err)
	return lease.ID
}

func (v *volume) freeMiB() uint64 {
	var usage syscall.Statfs_t
	check(v.t, syscall.Statfs(v.path, &usage))
	return usage.Bavail * uint64(usage.Bsize) / mib
}

func fillByPuts(v *volume, pieces int) {
	t, ctx := v.t, v.t.Context()
	kept, doomed := v.lease(3600), v.lease(4)
	renewals := harness.Crowd(t, 1, func(int, int) {
		_, _ = v.client.KeepAliveOnce(ctx, doomed)
		time.Sleep(500 * time.Millisecond)
	})
	for round := range harness.Scaled(1, 3) {
		// Flushes and compactions give room back for a while.
		for refusals := 0; refusals < 20; {
			if err := v.write(fmt.Sprint("fill/", v.random.IntN(4)), pieces); isNoSpace(err) {
				refusals++
				time.Sleep(20 * time.Millisecond)
			} else {
				check(t, err)
			}
		}
		t.Logf("refused with %d MB stored and %d MiB free", len(v.stored)/pieces/10, v.freeMiB())
		if len(v.stored)/pieces < 500 || v.freeMiB() < 16 {
			t.Error("the floor is too high, or too low")
		}
		v.Kill()
		v.Restart()
		v.checkKeys()
		_, err := v.client.KeepAliveOnce(ctx, kept)
		check(t, err)
		if round == 0 {
			expiry := v.client.Watch(harness.Context(t), "leased/4", clientv3.WithRev(1), clientv3.WithFilterPut())
			renewals()
			if len((<-expiry).Events) != 1 {
				t.Fatal("the lease did not expire")
			}
		}

		// Too little for compaction to rewrite the files, were there room to spare.
		gone, err := v.client.Delete(ctx, "fill/0", clientv3.WithPrefix())
		check(t, err)
		for key := range v.stored {
			if strings.HasPrefix(key, "fill/0") {
				delete(v.stored, key)
			}
		}
		_, err = v.client.Compact(ctx, gone.Header.Revision)
		check(t, err)
		v.awaitWriting()
	}
	if strings.Contains(v.Stderr.String(), "cannot write") {
		t.Error("the disk ran out")
	}
}

func TestFullDiskOfLargeValues(t *testing.T) { onSmallVolume(t, func(v *volume) { fillByPuts(v, 1) }) }
func TestFullDiskOfSmallValues(t *testing.T) {
	onSmallVolume(t, func(v *volume) { fillByPuts(v, 125) })
}

// hog takes all the free space, and if greedy, any that is freed later.
func (v *volume) hog(greedy bool) (release func()) {
	file, err := os.Create(filepath.Join(v.path, "hog"))
	check(v.t, err)
	fill := func(int, int) {
		for size := mib; size >= 1; size /= 16 {
			for err := error(nil); err == nil; {
				_, err = file.Write(make([]byte, size))
			}
		}
		time.Sleep(time.Millisecond)
	}
	v.Pause() // So that it does not see the disk filling.
	fill(0, 0)
	v.Resume()
	stop := func() {}
	if greedy {
		stop = harness.Crowd(v.t, 1, fill)
	}
	return func() {
		stop()
		file.Close()
		check(v.t, os.Remove(file.Name()))
	}
}

// checkRefused takes the outcome of a write to a hogged disk. A restart or a compaction may have freed
// enough for it, and then the hog takes that too, down to just under the lowest floor.
func (v *volume) checkRefused(err error) {
	const lowestFloorMiB = 4
	if isNoSpace(err) {
		return
	}
	free := v.freeMiB()
	if err != nil || free < lowestFloorMiB {
		v.t.Fatalf("a later write, with %d MiB free: %v", free, err)
	}
	file, err := os.OpenFile(filepath.Join(v.path, "hog"), os.O_WRONLY|os.O_APPEND, 0)
	check(v.t, err)
	defer file.Close()
	_, _ = file.Write(make([]byte, (free-lowestFloorMiB+1)*mib))
}

func TestFullDiskByAnotherProgram(t *testing.T) {
	onSmallVolume(t, func(v *volume) {
		ctx, lease := t.Context(), v.lease(3600)
		events := v.client.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(2))
		failures := 0
		for round := range harness.Scaled(4, 24) {
			for range v.random.IntN(60) {
				check(t, v.write("before", 1))
			}
			greedy, restart := round&1 == 0, round&2 != 0
			spare := fmt.Sprint("spare/", round, "/")
			for i := range 20 {
				_, err := v.client.Put(ctx, fmt.Sprint(spare, i, strings.Repeat("k", 20_000)), "")
				check(t, err)
			}
			release := v.hog(greedy)
			// The floor soon turns puts away, but not deletes, so one of these meets the error.
			var err error
			for i := 0; greedy && i < 20 && err == nil; i++ {
				_, err = v.client.Delete(ctx, fmt.Sprint(spare, i, strings.Repeat("k", 20_000)))
			}
			for ; !isNoSpace(err); err = v.write("during", 1) {
				if status.Code(err) == codes.Unavailable {
					failures++
				} else {
					check(t, err)
				}
			}
			if restart {
				v.Kill()
				v.Restart()
				v.checkKeys()
			}
			for range 20 {
				if err := v.write("during", 1); !greedy {
					v.checkRefused(err)
				}
				_, err = v.client.KeepAliveOnce(ctx, lease)
				check(t, err)
				time.Sleep(10 * time.Millisecond)
			}
			v.checkKeys()
			if !greedy {
				harness.Eventually(t, "the alarm", func() bool {
					v.checkRefused(v.write("during", 1))
					return !v.isHealthy()
				})
				harness.Eventually(t, "the reserve to allow a delete", func() bool {
					_, err := v.client.Delete(ctx, "before", clientv3.WithPrefix())
					return err == nil
				})
				for key := range v.stored {
					if strings.HasPrefix(key, "before") {
						delete(v.stored, key)
					}
				}
			}
			release()
			v.awaitWriting()
			harness.Eventually(t, "a new reserve", func() bool {
				_, err := os.Stat(filepath.Join(v.path, "data/RESERVE"))
				return err == nil
			})
		}
		if t.Logf("%d writes met the error", failures); failures == 0 && !testing.Short() {
			t.Error("so the check shows nothing")
		}

		newest, err := v.client.Get(ctx, "any")
		check(t, err)
		for seen := int64(1); seen < newest.Header.Revision; {
			reply := <-events
			check(t, reply.Err())
			for _, event := range reply.Events {
				if event.Kv.ModRevision != seen && event.Kv.ModRevision != seen+1 {
					t.Fatalf("the watch went from %d to %d", seen, event.Kv.ModRevision)
				}
				seen = event.Kv.ModRevision
			}
		}
	})
}

// Etcd-embedded is skiff-bench's peer for the embedded rows: etcd inside a Go program, called through
// its in-process client. It takes a directory, a number of keys and a duration, and writes the rate,
// p50, p99 and processor time of gets and then of puts to the file "results" in that directory.
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
)

const valueBytes = 256

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func repeat(callers int, duration time.Duration, step func()) string {
	start, before := time.Now(), processorTime()
	each := make([][]time.Duration, callers)
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			for began := time.Now(); began.Sub(start) < duration; began = time.Now() {
				step()
				each[i] = append(each[i], time.Since(began))
			}
		})
	}
	running.Wait()
	elapsed, spent := time.Since(start), processorTime()-before
	all := slices.Sorted(slices.Values(slices.Concat(each...)))
	count := float64(len(all))
	return fmt.Sprintln(count/elapsed.Seconds(), all[len(all)/2].Seconds()*1e3, all[len(all)*99/100].Seconds()*1e3, spent.Seconds()*1e6/count)
}

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: etcd-embedded DIRECTORY KEYS GET-DURATION PUT-DURATION")
	}
	keys := must(strconv.Atoi(os.Args[2]))
	getting, putting := must(time.ParseDuration(os.Args[3])), must(time.ParseDuration(os.Args[4]))
	config := embed.NewConfig()
	config.Dir, config.LogLevel, config.QuotaBackendBytes = os.Args[1], "fatal", 8<<30
	config.ListenClientUrls = nil
	config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	server := must(embed.StartEtcd(config))
	defer server.Close()
	<-server.Server.ReadyNotify()
	client, ctx := v3client.New(server.Server), context.Background()

	bytes := make([]byte, 4<<20)
	must(rand.NewChaCha8([32]byte{}).Read(bytes))
	noise := string(bytes)
	key := func(number int) string { return "/key/" + strconv.Itoa(100_000_000 + number)[1:] }
	value := func() string { return noise[rand.IntN(len(noise)-valueBytes):][:valueBytes] }
	for next := 0; next < keys; {
		var puts []clientv3.Op
		for ; next < keys && len(puts) < 100; next++ {
			puts = append(puts, clientv3.OpPut(key(next), value()))
		}
		must(client.Txn(ctx).Then(puts...).Commit())
	}

	// Lets the background work of loading end.
	for before := time.Duration(0); processorTime()-before > 20*time.Millisecond; time.Sleep(200 * time.Millisecond) {
		before = processorTime()
	}

	results := repeat(runtime.NumCPU(), getting, func() {
		if len(must(client.Get(ctx, key(rand.IntN(keys)))).Kvs[0].Value) != valueBytes {
			log.Fatal("a get gave the wrong value")
		}
	})
	results += repeat(256, putting, func() { must(client.Put(ctx, key(rand.IntN(keys)), value())) })
	must(0, os.WriteFile(filepath.Join(os.Args[1], "results"), []byte(results), 0o600))
}

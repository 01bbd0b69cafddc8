// Etcd-embedded is skiff-bench's peer for the embedded rows: etcd inside a Go program, called through
// its in-process client. It loads a number of keys, and then runs the rounds that standard input asks
// for. tools/bench/embedded.h describes the exchange.
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net/url"
	"os"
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

// repeat runs one round, and prints its figures.
func repeat(callers int, duration time.Duration, step func()) {
	start, before := time.Now(), processorTime()
	each := make([][]time.Duration, callers)
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			for more := true; more; more = time.Since(start) < duration {
				began := time.Now()
				step()
				each[i] = append(each[i], time.Since(began))
			}
		})
	}
	running.Wait()
	elapsed, spent := time.Since(start), processorTime()-before
	all := slices.Sorted(slices.Values(slices.Concat(each...)))
	percentileMs := func(percent int) float64 { return all[len(all)*percent/100].Seconds() * 1e3 }
	fmt.Println(float64(len(all))/elapsed.Seconds(), percentileMs(50), percentileMs(99), len(all), spent.Seconds())
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: etcd-embedded DIRECTORY KEYS")
	}
	keys := must(strconv.Atoi(os.Args[2]))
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

	fmt.Println("ready")

	for {
		var operation string
		var seconds float64
		if _, err := fmt.Scan(&operation, &seconds); err != nil {
			return
		}
		if operation == "scan" {
			const keysPerCall = 5000
			for first := 0; first < keys; first += keysPerCall {
				must(client.Get(ctx, key(first), clientv3.WithRange(key(first+keysPerCall))))
			}
			fmt.Println("ready")
			continue
		}
		duration := time.Duration(seconds * float64(time.Second))
		if operation == "put" {
			repeat(256, duration, func() { must(client.Put(ctx, key(rand.IntN(keys)), value())) })
			continue
		}
		repeat(runtime.NumCPU(), duration, func() {
			if len(must(client.Get(ctx, key(rand.IntN(keys)))).Kvs[0].Value) != valueBytes {
				log.Fatal("a get gave the wrong value")
			}
		})
	}
}

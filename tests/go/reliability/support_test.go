// Package reliability checks the promises of docs/reliability.md that need a real skiffd. Under
// -short each check is brief, and judges only what does not depend on the machine's speed.
package reliability

import (
	"context"
	"flag"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"skiff/tests/harness"
)

const mib = 1 << 20

var (
	check = harness.Check
	seed  = flag.Uint64("seed", 1, "of the first random run")
)

// scaled is brief under -short.
func scaled[T any](brief, long T) T {
	if testing.Short() {
		return brief
	}
	return long
}

// noise does not compress.
func noise(random *rand.Rand, size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())}).Read(bytes)
	return bytes
}

// dial gives a connection of its own, on which nothing is retried.
func dial(t testing.TB, server *harness.Server, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	connection, err := grpc.NewClient(strings.TrimPrefix(server.URL, "http://"), append(options,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)))...)
	check(t, err)
	t.Cleanup(func() { connection.Close() })
	return connection
}

// discard is a codec that does not parse replies, so that the client leaves the processors to the server.
type discard struct{}

func (discard) Name() string                         { return "proto" }
func (discard) Unmarshal(mem.BufferSlice, any) error { return nil }
func (discard) Marshal(message any) (mem.BufferSlice, error) {
	bytes, err := proto.Marshal(message.(proto.Message))
	return mem.BufferSlice{mem.SliceBuffer(bytes)}, err
}

func isRefusal(err error) bool {
	return status.Code(err) == codes.ResourceExhausted && status.Convert(err).Message() == "etcdserver: too many requests"
}

// crowd runs count copies of step over and over, until stop is called.
func crowd(t testing.TB, count int, step func(member, round int)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for member := range count {
		running.Go(func() {
			for round := 0; ctx.Err() == nil && !t.Failed(); round++ {
				step(member, round)
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// metric sums the samples of one of the server's metrics.
func metric(t testing.TB, server *harness.Server, name string) (sum float64) {
	t.Helper()
	found := false
	for line := range strings.Lines(harness.Fetch(t, "GET", server.URL+"/metrics", "").Body) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			check(t, err)
			sum, found = sum+value, true
		}
	}
	if !found {
		t.Fatalf("there is no metric %s", name)
	}
	return sum
}

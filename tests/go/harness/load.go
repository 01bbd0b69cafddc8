package harness

import (
	"context"
	"sync"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Crowd runs count copies of step over and over, until stop is called.
func Crowd(t testing.TB, count int, step func(member, round int)) (stop func()) {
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

// Discard is a codec that does not parse replies, so that the client leaves the processors to the server.
type Discard struct{}

func (Discard) Name() string                         { return "proto" }
func (Discard) Unmarshal(mem.BufferSlice, any) error { return nil }
func (Discard) Marshal(message any) (mem.BufferSlice, error) {
	bytes, err := proto.Marshal(message.(proto.Message))
	return mem.BufferSlice{mem.SliceBuffer(bytes)}, err
}

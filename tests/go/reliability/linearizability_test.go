package reliability

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

const keyCount = 3

type kind int

const (
	list   kind = iota // Reads every key.
	put                // Puts the key.
	swap               // If the key was last changed at expected, puts it and "trace".
	remove             // Deletes the key, and puts "trace".
)

// A request that changes anything leaves its id as a value, so a watch shows whether it happened.
type request struct {
	kind     kind
	key      int
	id       string
	expected int64
}

type entry struct {
	value    string
	modified int64
}

type state struct {
	revision int64
	keys     [keyCount]entry
}

type reply struct {
	state  // Only list gives the keys.
	failed bool
}

func (s state) apply(r request) (state, reply) {
	if r.kind == list {
		return s, reply{state: s}
	}
	if r.kind == swap && s.keys[r.key].modified != r.expected {
		return s, reply{state{revision: s.revision}, true}
	}
	s.revision++
	s.keys[r.key] = entry{r.id, s.revision}
	if r.kind == remove {
		s.keys[r.key] = entry{}
	}
	return s, reply{state: state{revision: s.revision}}
}

var model = porcupine.Model{
	Init: func() any { return state{revision: 1} },
	Step: func(before, input, output any) (bool, any) {
		after, want := before.(state).apply(input.(request))
		return want == output.(reply), after
	},
}

func send(ctx context.Context, client *clientv3.Client, r request) (reply, error) {
	key, trace := fmt.Sprint("key/", r.key), clientv3.OpPut("trace", r.id)
	txn := client.Txn(ctx)
	switch r.kind {
	case list:
		found, err := client.Get(ctx, "key/", clientv3.WithPrefix())
		if err != nil {
			return reply{}, err
		}
		seen := state{revision: found.Header.Revision}
		for _, kv := range found.Kvs {
			seen.keys[kv.Key[4]-'0'] = entry{string(kv.Value), kv.ModRevision}
		}
		return reply{state: seen}, nil
	case put:
		done, err := client.Put(ctx, key, r.id)
		if err != nil {
			return reply{}, err
		}
		return reply{state: state{revision: done.Header.Revision}}, nil
	case swap:
		txn = txn.If(clientv3.Compare(clientv3.ModRevision(key), "=", r.expected)).Then(clientv3.OpPut(key, r.id), trace)
	case remove:
		txn = txn.Then(clientv3.OpDelete(key), trace)
	}
	done, err := txn.Commit()
	if err != nil {
		return reply{}, err
	}
	return reply{state{revision: done.Header.Revision}, !done.Succeeded}, nil
}

// A recording is all that one watcher has seen.
type recording struct {
	sync.Mutex
	revisions [][]*clientv3.Event // From revision 2.
}

func (r *recording) newest() int64 {
	r.Lock()
	defer r.Unlock()
	return int64(len(r.revisions)) + 1
}

func record(t *testing.T, client *clientv3.Client) *recording {
	r := &recording{}
	replies := client.Watch(t.Context(), "", clientv3.WithPrefix(), clientv3.WithRev(2))
	go func() {
		for reply := range replies {
			r.Lock()
			for i, event := range reply.Events {
				// So a revision that is split between replies shows as a repeat.
				if i == 0 || event.Kv.ModRevision != reply.Events[i-1].Kv.ModRevision {
					r.revisions = append(r.revisions, nil)
				}
				last := &r.revisions[len(r.revisions)-1]
				*last = append(*last, event)
			}
			r.Unlock()
		}
	}()
	return r
}

// check requires the events to be just what the requests would make, and gives each one's revision.
func (r *recording) check(t *testing.T, requests map[string]request) map[string]int64 {
	r.Lock()
	defer r.Unlock()
	now, applied := state{revision: 1}, map[string]int64{}
	for _, events := range r.revisions {
		cause := requests[string(events[len(events)-1].Kv.Value)]
		key := fmt.Sprint("key/", cause.key)
		var want, got []string
		if cause.kind != remove {
			want = append(want, fmt.Sprint(mvccpb.PUT, key, cause.id, now.revision+1))
		} else if now.keys[cause.key] != (entry{}) {
			want = append(want, fmt.Sprint(mvccpb.DELETE, key, "", now.revision+1))
		}
		if cause.kind != put {
			want = append(want, fmt.Sprint(mvccpb.PUT, "trace", cause.id, now.revision+1))
		}
		for _, event := range events {
			got = append(got, fmt.Sprint(event.Type, string(event.Kv.Key), string(event.Kv.Value), event.Kv.ModRevision))
		}
		if !slices.Equal(got, want) || applied[cause.id] != 0 {
			t.Fatalf("after revision %d the watch gave %q, not %q", now.revision, got, want)
		}
		now, _ = now.apply(cause)
		applied[cause.id] = now.revision
	}
	return applied
}

func checkHistory(t *testing.T, seed uint64) (operations, unknown int) {
	// With the default caches, and with ones that hold only a few keys.
	server := harness.Start(t, harness.Skiffd, []string{"--cache-size=128MiB", "--cache-size=16KiB"}[seed%2])
	admin := server.Client()
	watchers := []*recording{record(t, server.Client()), record(t, server.Client())}
	var (
		mu       sync.Mutex
		history  []porcupine.Operation
		requests = map[string]request{}
		clock    atomic.Int64
	)
	const clientCount = 6
	var clients [clientCount]*clientv3.Client
	var randoms [clientCount]*rand.Rand
	var seen [clientCount]state
	for i := range clients {
		clients[i], randoms[i] = server.Client(), rand.New(rand.NewPCG(seed, uint64(i+1)))
	}
	stop := harness.Crowd(t, clientCount, func(i, round int) {
		r := request{kind: kind(randoms[i].IntN(4)), key: randoms[i].IntN(keyCount), id: fmt.Sprint(i, ".", round)}
		r.expected = seen[i].keys[r.key].modified
		// Some pauses outlast this, so that a request can take effect after its client has given up.
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		operation := porcupine.Operation{ClientId: i, Input: r, Call: clock.Add(1), Return: math.MaxInt64}
		if got, err := send(ctx, clients[i], r); err == nil {
			operation.Output, operation.Return = got, clock.Add(1)
			if r.kind == list {
				seen[i] = got.state
			}
		}
		mu.Lock()
		defer mu.Unlock()
		history, requests[r.id] = append(history, operation), r
	})

	random := rand.New(rand.NewPCG(seed, 0))
	for fault := range 4 {
		goal := watchers[0].newest() + 50 + random.Int64N(100)
		harness.Eventually(t, "more writes", func() bool { return watchers[0].newest() >= goal })
		switch dice := random.IntN(3); {
		case fault == 1 || dice == 0:
			server.Kill()
			server.Restart()
		case dice == 1:
			server.Pause()
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			server.Resume()
		default:
			// It fails if the server is still away, or if nothing is new.
			_, _ = admin.Compact(harness.Context(t), min(watchers[0].newest(), watchers[1].newest()))
		}
	}
	stop()
	// A restart settles the requests that were given up on.
	server.Kill()
	server.Restart()
	final, err := send(harness.Context(t), admin, request{kind: list})
	check(t, err)
	history = append(history, porcupine.Operation{Input: request{kind: list}, Call: clock.Add(1), Output: final, Return: clock.Add(1)})

	var applied map[string]int64
	for _, watcher := range watchers {
		harness.Eventually(t, "the watch to catch up", func() bool { return watcher.newest() >= final.revision })
		applied = watcher.check(t, requests)
	}
	var settled []porcupine.Operation
	for _, operation := range history {
		revision := applied[operation.Input.(request).id]
		if operation.Output == nil {
			unknown++
			if revision == 0 {
				continue
			}
			operation.Output = reply{state: state{revision: revision}}
		} else if got := operation.Output.(reply); revision != 0 && (got.failed || got.revision != revision) {
			t.Errorf("%+v was watched at revision %d", operation, revision)
		}
		settled = append(settled, operation)
	}
	if verdict := porcupine.CheckOperationsTimeout(model, settled, harness.Patience); verdict != porcupine.Ok {
		t.Errorf("the history of %d operations is %s", len(settled), verdict)
	}
	return len(history), unknown
}

func TestLinearizability(t *testing.T) {
	count, operations, unknown := harness.Scaled(4, 200), 0, 0
	for n := *seed; n < *seed+uint64(count); n++ {
		passed := t.Run(fmt.Sprint(n), func(t *testing.T) {
			more, moreUnknown := checkHistory(t, n)
			operations, unknown = operations+more, unknown+moreUnknown
		})
		if !passed {
			t.Fatalf("replay with: go test ./reliability -short -run TestLinearizability -seed %d", n)
		}
	}
	t.Logf("%d histories, %d operations, %d of them without an answer", count, operations, unknown)
}

func TestTheModelRefusesAStaleRead(t *testing.T) {
	if porcupine.CheckOperations(model, []porcupine.Operation{
		{Input: request{kind: put, id: "a"}, Call: 1, Output: reply{state: state{revision: 2}}, Return: 2},
		{Input: request{kind: list}, Call: 3, Output: reply{state: state{revision: 1}}, Return: 4},
	}) {
		t.Error("it was accepted")
	}
}

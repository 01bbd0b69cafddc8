package differential

import (
	"context"
	"maps"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"skiff/tests/harness"
)

// watchEnd is one side's watch stream.
type watchEnd struct {
	*side
	stream   stream
	incoming chan *pb.WatchResponse
	err      error // Why incoming was closed.

	// What has come since the last comparison. Order is promised only within a watch.
	heard    map[int64][]*pb.WatchResponse
	answers  int               // To creations and cancellations.
	answer   *pb.WatchResponse // The latest of those.
	progress int64             // The highest revision vouched for.
	whole    map[int64]int64   // For each watch, the last revision known to be complete.
}

// watchPair is a watch stream to each side.
type watchPair struct {
	*pair
	ends    [2]*watchEnd
	hangUp  context.CancelFunc
	watches map[int64]watch
}

type watch struct {
	start     int64
	compacted bool
}

func (p *pair) openWatches() *watchPair {
	ctx, cancel := context.WithCancel(p.t.Context())
	w := &watchPair{pair: p, hangUp: cancel, watches: map[int64]watch{}}
	for i, s := range p.sides {
		call, err := s.open(ctx, pb.Watch_Watch_FullMethodName)
		if err != nil {
			p.t.Fatalf("%s: %v", s.name, err)
		}
		end := &watchEnd{
			side: s, stream: call, incoming: make(chan *pb.WatchResponse, 1024),
			heard: map[int64][]*pb.WatchResponse{}, whole: map[int64]int64{},
		}
		go end.listen(ctx)
		w.ends[i] = end
	}
	return w
}

func (e *watchEnd) listen(ctx context.Context) {
	defer close(e.incoming)
	for {
		response := &pb.WatchResponse{}
		if e.err = e.stream.receive(response); e.err != nil {
			return
		}
		select {
		case e.incoming <- response:
		case <-ctx.Done():
			return
		}
	}
}

// record files a response under its watch.
func (w *watchPair) record(e *watchEnd, response *pb.WatchResponse) {
	id, revision := response.WatchId, response.Header.GetRevision()
	switch {
	case len(response.Events) > 0:
		// How events are batched depends on timing, so each gets a response of its own. But a batch
		// may not split a revision, unless it is a fragment, nor run ahead of its header.
		first, last := response.Events[0].Kv.ModRevision, response.Events[len(response.Events)-1].Kv.ModRevision
		if first <= e.whole[id] || last > revision {
			w.t.Fatalf("%s sent, after all of revision %d: %s", e.name, e.whole[id], show(response))
		}
		if !response.Fragment {
			e.whole[id] = last
		}
		events := response.Events
		response.Events, response.Fragment, response.Header.Revision = nil, false, 0
		for _, event := range events {
			single := proto.CloneOf(response)
			single.Events = []*mvccpb.Event{event}
			e.heard[id] = append(e.heard[id], single)
		}
	case response.CompactRevision != 0:
		e.heard[id] = append(e.heard[id], response)
	case response.Created || response.Canceled:
		e.answers++
		e.answer = response
		delete(e.whole, id)
		e.heard[id] = append(e.heard[id], response)
	case revision != e.progress: // catchUp() may have asked more than once.
		e.progress = revision
		e.heard[id] = append(e.heard[id], response)
	}
}

// await reads from e until done. Meanwhile it calls nudge, if there is one, now and then.
func (w *watchPair) await(e *watchEnd, what string, done func() bool, nudge func()) {
	deadline, tick := time.After(harness.Patience), time.Tick(10*time.Millisecond)
	for !done() {
		select {
		case response, open := <-e.incoming:
			if !open {
				w.t.Fatalf("operation %d: %s ended the watch stream: %v", w.operations, e.name, e.err)
			}
			w.record(e, response)
		case <-tick:
			if nudge != nil {
				nudge()
			}
		case <-deadline:
			w.t.Fatalf("operation %d: %s never sent %s", w.operations, e.name, what)
		}
	}
}

// tell sends a request without waiting for an answer.
func (w *watchPair) tell(request *pb.WatchRequest) {
	for _, e := range w.ends {
		_ = e.stream.send(request) // await() tells why.
	}
	w.count("watch request")
}

// ask sends a request, and requires the same answer from both sides.
func (w *watchPair) ask(request *pb.WatchRequest) *pb.WatchResponse {
	w.tell(request)
	for _, e := range w.ends {
		before := e.answers
		w.await(e, "an answer", func() bool { return e.answers > before }, nil)
	}
	etcd, skiff := w.ends[0].answer, w.ends[1].answer
	if !proto.Equal(etcd, skiff) {
		w.t.Fatalf("operation %d, %s\netcd:  %s\nSkiff: %s", w.operations, show(request), show(etcd), show(skiff))
	}
	return etcd
}

var progressRequest = &pb.WatchRequest{
	RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}},
}

func createRequest(create *pb.WatchCreateRequest) *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}}
}

func cancelRequest(id int64) *pb.WatchRequest {
	return &pb.WatchRequest{
		RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}},
	}
}

func (w *watchPair) create(request *pb.WatchCreateRequest, compactRevision int64) {
	if answer := w.ask(createRequest(request)); !answer.Canceled {
		start := request.StartRevision
		w.watches[answer.WatchId] = watch{start, start > 0 && start < compactRevision}
	}
}

// cancel is for a watch with no events on their way, since etcd may or may not send those.
func (w *watchPair) cancel(id int64) {
	watch, exists := w.watches[id]
	if !exists {
		// This has no answer. The refusal that follows shows that it has been read.
		w.tell(cancelRequest(id))
		w.create(&pb.WatchCreateRequest{StartRevision: -1}, 0)
		return
	}
	if watch.compacted {
		for _, e := range w.ends {
			w.await(e, "news of the compaction", func() bool {
				return e.heard[id][len(e.heard[id])-1].CompactRevision != 0
			}, nil)
		}
	}
	w.ask(cancelRequest(id))
	delete(w.watches, id)
}

func (w *watchPair) ids() []int64 { return slices.Sorted(maps.Keys(w.watches)) }

// unblock clears whatever makes a server ignore progress requests, and checks first that it does.
func (w *watchPair) unblock(revision int64) {
	blockers := slices.DeleteFunc(w.ids(), func(id int64) bool {
		return !w.watches[id].compacted && w.watches[id].start <= revision
	})
	if len(blockers) > 0 || len(w.watches) == 0 {
		w.tell(progressRequest)
	}
	for _, id := range blockers {
		w.cancel(id)
	}
	if len(w.watches) == 0 {
		w.create(&pb.WatchCreateRequest{Key: []byte("a")}, 0)
	}
}

// catchUp waits until both sides vouch for the newest revision, and compares all that they sent.
// That revision must be newer than the last call of unblock or catchUp.
func (w *watchPair) catchUp(revision int64) {
	w.tell(progressRequest)
	for _, e := range w.ends {
		w.await(e, "progress", func() bool { return e.progress >= revision },
			func() { _ = e.stream.send(progressRequest) })
	}
	etcd, skiff := w.ends[0].heard, w.ends[1].heard
	for _, id := range slices.Concat(slices.Collect(maps.Keys(etcd)), slices.Collect(maps.Keys(skiff))) {
		a, b := etcd[id], skiff[id]
		for len(a) > 0 && len(b) > 0 && proto.Equal(a[0], b[0]) {
			w.tally["watch events"] += len(a[0].Events)
			a, b = a[1:], b[1:]
		}
		if len(a)+len(b) > 0 {
			w.t.Fatalf("operation %d, watch %d %+v\netcd:  %s\nSkiff: %s", w.operations, id, w.watches[id],
				show(a[:min(len(a), 3)]...), show(b[:min(len(b), 3)]...))
		}
		delete(etcd, id)
		delete(skiff, id)
	}
}

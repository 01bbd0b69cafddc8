package kubernetes

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	etcdkubernetes "go.etcd.io/etcd/client/v3/kubernetes"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/apitesting"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/apis/example"
	examplev1 "k8s.io/apiserver/pkg/apis/example/v1"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/etcd3"
	suite "k8s.io/apiserver/pkg/storage/testing"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/utils/clock"

	"skiff/tests/harness"
)

const (
	podsPrefix  = "/pods/"
	valuePrefix = "test!" // The suite expects this very text before each stored value.
)

var (
	pods        = schema.GroupResource{Resource: "pods"}
	errInjected = errors.New("bits flipped") // The suite expects this text too.
)

func newPod() runtime.Object     { return &example.Pod{} }
func newPodList() runtime.Object { return &example.PodList{} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is Kubernetes' etcd3 store on a server of its own, with the hooks that the suite asks for.
type fixture struct {
	storage.Interface

	client      *clientv3.Client
	reads       *suite.KVRecorder
	lists       *suite.KubernetesRecorder
	codec       *breakableCodec
	prefixer    *suite.PrefixTransformer
	transformer *swappableTransformer
}

func newFixture(t testing.TB, program harness.Program) *fixture {
	server := harness.Start(t, program, "--watch-progress-notify-interval=1s")
	client, err := etcdkubernetes.New(clientv3.Config{Endpoints: []string{server.URL}, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { client.Close() })

	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, metav1.SchemeGroupVersion)
	must(t, errors.Join(example.AddToScheme(scheme), examplev1.AddToScheme(scheme)))
	f := &fixture{
		client:      client.Client,
		lists:       suite.NewKubernetesRecorder(client.Kubernetes),
		codec:       &breakableCodec{Codec: apitesting.TestCodec(serializer.NewCodecFactory(scheme), examplev1.SchemeGroupVersion)},
		prefixer:    suite.NewPrefixTransformer([]byte(valuePrefix), false),
		transformer: &swappableTransformer{},
	}
	f.reads = suite.NewKVRecorder(client.KV, f.lists)
	client.KV, client.Kubernetes = f.reads, f.lists
	f.transformer.swap(f.prefixer)

	compactor := etcd3.NewCompactor(f.client, 0, clock.RealClock{}, nil)
	t.Cleanup(compactor.Stop)
	leases := etcd3.NewDefaultLeaseManagerConfig()
	leases.ReuseDurationSeconds = 1 // It is added to each TTL, and tests wait those out.
	versioner := storage.APIObjectVersioner{}
	store, err := etcd3.New(client, compactor, f.codec, newPod, newPodList, "", podsPrefix, pods,
		f.transformer, leases, etcd3.NewDefaultDecoder(f.codec, versioner), versioner)
	must(t, err)
	t.Cleanup(store.Close)
	f.Interface = store
	return f
}

// cached puts kube-apiserver's watch cache in front of the store.
func (f *fixture) cached(ctx context.Context, t *testing.T) storage.Interface {
	cache, err := cacher.NewCacherFromConfig(cacher.Config{
		Storage:             f.Interface,
		Versioner:           f.Versioner(),
		GroupResource:       pods,
		EventsHistoryWindow: cacher.DefaultEventFreshDuration,
		ResourcePrefix:      podsPrefix,
		KeyFunc:             func(o runtime.Object) (string, error) { return storage.NamespaceKeyFunc(podsPrefix, o) },
		GetAttrsFunc:        storage.DefaultNamespaceScopedAttr,
		NewFunc:             newPod,
		NewListFunc:         newPodList,
		Codec:               f.codec,
		Clock:               clock.RealClock{},
	})
	must(t, err)
	t.Cleanup(cache.Stop)
	must(t, cache.Wait(ctx))
	delegator := cacher.NewCacheDelegator(cache, f.Interface)
	t.Cleanup(delegator.Stop)
	return delegator
}

func (f *fixture) UpdatePrefixTransformer(modify suite.PrefixTransformerModifier) (undo func()) {
	return f.transformer.swap(modify(suite.NewPrefixTransformer([]byte(valuePrefix), false)))
}

func (f *fixture) UpdateTransformer(modify suite.TransformerModifier) (undo func()) {
	return f.transformer.swap(modify(*f.transformer.target.Load()))
}

func (f *fixture) raiseRevision(ctx context.Context, t *testing.T) int64 {
	reply, err := f.client.Put(ctx, "unrelated", "")
	must(t, err)
	return reply.Header.Revision
}

// compact does as another kube-apiserver would, and waits for this one to see it.
func (f *fixture) compact(ctx context.Context, t *testing.T, resourceVersion string) {
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	must(t, err)
	marker, err := f.client.Get(ctx, "compact_rev_key")
	must(t, err)
	var version int64
	if len(marker.Kvs) > 0 {
		version = marker.Kvs[0].Version
	}
	_, _, _, err = etcd3.Compact(ctx, f.client, version, revision)
	must(t, err)
	harness.Eventually(t, "the store to see the compaction", func() bool { return f.CompactRevision() == revision })
}

// checkStored requires key to hold a pod, without the fields that are filled in on reading.
func (f *fixture) checkStored(ctx context.Context, t *testing.T, key string) {
	reply, err := f.client.Get(ctx, key)
	must(t, err)
	if len(reply.Kvs) != 1 {
		t.Fatalf("%s is not stored", key)
	}
	var pod example.Pod
	must(t, runtime.DecodeInto(f.codec, reply.Kvs[0].Value[len(valuePrefix):], &pod))
	if pod.ResourceVersion != "" || pod.SelfLink != "" {
		t.Errorf("%s is stored with %+v", key, pod.ObjectMeta)
	}
}

// checkCalls requires a list to have decoded so many objects, in no more requests than it takes when
// each page is twice the one before.
func (f *fixture) checkCalls(t *testing.T, pageSize, objects uint64) {
	if got := f.prefixer.GetReadsAndReset(); got != objects {
		t.Errorf("decoded %d objects, want %d", got, objects)
	}
	const largestPage = 10000
	want := uint64(1)
	for page, read := pageSize, pageSize; pageSize > 0 && read < objects; want++ {
		page = min(2*page, largestPage)
		read += page
	}
	if got := f.reads.GetReadsAndReset() + f.reads.GetStreamReadsAndReset(); got != want {
		t.Errorf("made %d requests, want %d", got, want)
	}
}

func (f *fixture) keys(ctx context.Context) ([]string, error) {
	reply, err := f.client.Get(ctx, podsPrefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, kv := range reply.Kvs {
		keys = append(keys, string(kv.Key))
	}
	return keys, nil
}

// corruptionError returns an error of etcd3's private type for a corrupt object, by provoking one.
func corruptionError(ctx context.Context) error {
	var broken swappableTransformer
	broken.broken.Store(true)
	_, _, err := etcd3.WithCorruptObjErrorHandlingTransformer(&broken).TransformFromStorage(ctx, nil, nil)
	return err
}

// swappableTransformer lets a test change a transformer that the store keeps private.
type swappableTransformer struct {
	target atomic.Pointer[value.Transformer]
	broken atomic.Bool
}

func (s *swappableTransformer) swap(next value.Transformer) (undo func()) {
	previous := s.target.Swap(&next)
	return func() { s.target.Store(previous) }
}

func (s *swappableTransformer) TransformFromStorage(ctx context.Context, data []byte, c value.Context) ([]byte, bool, error) {
	if s.broken.Load() {
		return nil, false, errInjected
	}
	return (*s.target.Load()).TransformFromStorage(ctx, data, c)
}

func (s *swappableTransformer) TransformToStorage(ctx context.Context, data []byte, c value.Context) ([]byte, error) {
	return (*s.target.Load()).TransformToStorage(ctx, data, c)
}

type breakableCodec struct {
	runtime.Codec
	broken atomic.Bool
}

func (b *breakableCodec) Decode(data []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if b.broken.Load() {
		return nil, nil, errInjected
	}
	return b.Codec.Decode(data, kind, into)
}

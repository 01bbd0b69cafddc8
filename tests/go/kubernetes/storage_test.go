package kubernetes

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	etcdfeature "k8s.io/apiserver/pkg/storage/feature"
	suite "k8s.io/apiserver/pkg/storage/testing"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	featuregatetesting "k8s.io/component-base/featuregate/testing"

	"skiff/tests/harness"
)

// onFreshStore runs body as a subtest, with a server to itself.
type onFreshStore func(name string, body func(context.Context, *testing.T, *fixture))

// Most of the suite needs only a store, and Kubernetes' default features.
func defaultCases(run onFreshStore) {
	for _, test := range []func(context.Context, *testing.T, storage.Interface){
		suite.RunSendInitialEventsBackwardCompatibility,
		suite.RunTestClusterScopedWatch,
		suite.RunTestConditionalDelete,
		suite.RunTestCreateWithKeyExist,
		suite.RunTestCreateWithTTL,
		suite.RunTestDelayedWatchDelivery,
		suite.RunTestDeleteTriggerWatch,
		suite.RunTestDeleteWithConflict,
		suite.RunTestDeleteWithSuggestion,
		suite.RunTestDeleteWithSuggestionAndConflict,
		suite.RunTestDeleteWithSuggestionOfDeletedObject,
		suite.RunTestGet,
		suite.RunTestGetListRecursivePrefix,
		suite.RunTestGuaranteedUpdateWithConflict,
		suite.RunTestGuaranteedUpdateWithSuggestionAndConflict,
		suite.RunTestGuaranteedUpdateWithTTL,
		suite.RunTestKeySchema,
		suite.RunTestListPaging,
		suite.RunTestNamespaceScopedList,
		suite.RunTestNamespaceScopedWatch,
		suite.RunTestPreconditionalDeleteWithOnlySuggestionPass,
		suite.RunTestPreconditionalDeleteWithSuggestion,
		suite.RunTestUnconditionalDelete,
		suite.RunTestValidateDeletionWithOnlySuggestionValid,
		suite.RunTestValidateDeletionWithSuggestion,
		suite.RunTestWatch,
		suite.RunTestWatchContextCancel,
		suite.RunTestWatchDeleteEventObjectHaveLatestRV,
		suite.RunTestWatchFromNonZero,
		suite.RunTestWatchInitializationSignal,
		suite.RunTestWatcherTimeout,
	} {
		run(nameOf(test), func(ctx context.Context, t *testing.T, f *fixture) { test(ctx, t, f) })
	}
	for _, test := range []func(context.Context, *testing.T, suite.InterfaceWithPrefixTransformer){
		suite.RunTestGuaranteedUpdateChecksStoredData,
		suite.RunTestListResourceVersionMatch,
		suite.RunTestTransformationFailure,
		suite.RunTestWatchError,
		suite.RunWatchErrorIsBlockingFurtherEvents,
	} {
		run(nameOf(test), func(ctx context.Context, t *testing.T, f *fixture) { test(ctx, t, f) })
	}
	run("RunTestCreate", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestCreate(ctx, t, f, f.checkStored)
	})
	run("RunTestGuaranteedUpdate", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestGuaranteedUpdate(ctx, t, f, f.checkStored)
	})
	run("RunTestGetListNonRecursive", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestGetListNonRecursive(ctx, t, f.raiseRevision, f)
	})
	run("RunTestListInconsistentContinuation", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestListInconsistentContinuation(ctx, t, f, f.compact)
	})
	run("RunTestCompactRevision", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestCompactRevision(ctx, t, f, f.raiseRevision, f.compact)
	})
	run("RunTestWatchFromZero", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestWatchFromZero(ctx, t, f, f.compact)
	})
	run("RunOptionalTestProgressNotify", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunOptionalTestProgressNotify(ctx, t, f, f.raiseRevision)
	})
	run("RunTestStats", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestStats(ctx, t, f, f.codec, f.transformer, false)
	})
	run("RunTestStats,sizes", func(ctx context.Context, t *testing.T, f *fixture) {
		must(t, f.EnableResourceSizeEstimation(f.keys))
		suite.RunTestStats(ctx, t, f, f.codec, f.transformer, true)
	})
	run("RunTestWatchDispatchBookmarkEvents", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestWatchDispatchBookmarkEvents(ctx, t, f, false)
	})
	// Only the watch cache makes bookmarks.
	run("RunTestWatchDispatchBookmarkEvents,cached", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestWatchDispatchBookmarkEvents(ctx, t, f.cached(ctx, t), true)
	})
	run("RunTestOptionalWatchBookmarksWithCorrectResourceVersion,cached", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestOptionalWatchBookmarksWithCorrectResourceVersion(ctx, t, f.cached(ctx, t))
	})
}

// These count requests, so the compactor must make none of its own.
func pagingCases(run onFreshStore) {
	run("RunTestListContinuation", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestListContinuation(ctx, t, f, f.checkCalls)
	})
	run("RunTestListContinuationWithFilter", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestListContinuationWithFilter(ctx, t, f, f.checkCalls)
	})
	run("RunTestListPaginationRareObject", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestListPaginationRareObject(ctx, t, f, f.checkCalls)
	})
}

// These read whole collections, by Range or by RangeStream.
func listingCases(run onFreshStore) {
	run("RunTestList", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestList(ctx, t, f, f.compact, false, f.lists)
		streamed := f.reads.GetStreamReadsAndReset() > 0
		if want := utilfeature.DefaultFeatureGate.Enabled(features.EtcdRangeStream); streamed != want {
			t.Errorf("used RangeStream: %v, want %v", streamed, want)
		}
	})
	run("RunTestConsistentList", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestConsistentList(ctx, t, f, f.raiseRevision, false, true, false)
	})
	run("RunWatchSemantics", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunWatchSemantics(ctx, t, f)
	})
	run("RunWatchSemanticInitialEventsExtended", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunWatchSemanticInitialEventsExtended(ctx, t, f)
	})
	run("RunWatchListMatchSingle", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunWatchListMatchSingle(ctx, t, f)
	})
}

func unsafeDeletionCases(run onFreshStore) {
	run("RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestDeleteWithConflictAndMissingExpectedTransformOrDecodeError(ctx, t, f, f.codec.broken.Store)
	})
	run("RunTestDeleteExpectedTransformOrDecodeError,decode", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestDeleteExpectedTransformOrDecodeError(ctx, t, f, f.codec.broken.Store)
	})
	run("RunTestDeleteExpectedTransformOrDecodeError,transform", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestDeleteExpectedTransformOrDecodeError(ctx, t, f, f.transformer.broken.Store)
	})
	run("RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestDeleteWithSuggestionAndMissingExpectedTransformOrDecodeError(ctx, t, f)
	})
	run("RunTestWatchWithUnsafeDelete", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestWatchWithUnsafeDelete(ctx, t, f, corruptionError(ctx))
	})
	run("RunTestGetListWithErrorAggregation", func(ctx context.Context, t *testing.T, f *fixture) {
		f.Interface = etcd3.NewStoreWithUnsafeCorruptObjectDeletion(f.Interface, pods)
		suite.RunTestGetListWithErrorAggregation(ctx, t, f, corruptionError(ctx))
	})
}

func safeDeletionCases(run onFreshStore) {
	run("RunTestGetListWithoutErrorAggregation", func(ctx context.Context, t *testing.T, f *fixture) {
		suite.RunTestGetListWithoutErrorAggregation(ctx, t, f, corruptionError(ctx))
	})
}

type gates = map[featuregate.Feature]bool

// Feature gates belong to the process, so groups take turns while the cases of one run side by side.
var groups = []struct {
	name  string
	gates gates
	cases func(onFreshStore)
}{
	{"default", nil, defaultCases},
	{"paging", gates{features.ListFromCacheSnapshot: false}, pagingCases},
	{"range", gates{features.EtcdRangeStream: false}, listingCases},
	{"rangeStream", gates{features.EtcdRangeStream: true}, listingCases},
	{"unsafeDeletion", gates{features.AllowUnsafeMalformedObjectDeletion: true}, unsafeDeletionCases},
	{"safeDeletion", gates{features.AllowUnsafeMalformedObjectDeletion: false}, safeDeletionCases},
}

// Cases that do not run beside others.
var loners = []string{
	// These set a gate themselves.
	"RunWatchSemantics", "RunWatchSemanticInitialEventsExtended", "RunWatchListMatchSingle",
	// Its key expires in seconds, while its parallel subtests would queue behind other cases.
	"RunTestGet",
	// This allows three seconds for a hundred writes, which even etcd misses in a crowd.
	"RunTestOptionalWatchBookmarksWithCorrectResourceVersion,cached",
}

func runSuite(t *testing.T, program harness.Program) {
	for _, group := range groups {
		t.Run(group.name, func(t *testing.T) {
			for feature, on := range group.gates {
				featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, feature, on)
			}
			group.cases(func(name string, body func(context.Context, *testing.T, *fixture)) {
				t.Run(name, func(t *testing.T) {
					if !slices.Contains(loners, name) {
						t.Parallel()
					}
					// No deadline: the watch cache would time its bookmarks by it.
					body(t.Context(), t, newFixture(t, program))
				})
			})
		})
	}
	if !etcdfeature.DefaultFeatureSupportChecker.Supports(storage.RangeStream) {
		t.Error("Kubernetes found RangeStream missing, and fell back on Range")
	}
}

func TestStorageSuiteOnSkiff(t *testing.T) { runSuite(t, harness.Skiffd) }

// This one tests the fixture: what passes on Skiff must mean the same on etcd.
func TestStorageSuiteOnEtcd(t *testing.T) {
	if testing.Short() {
		t.Skip("slow, and says nothing of Skiff")
	}
	runSuite(t, harness.Etcd)
}

// Benchmarks make calls too, and stop at an error.
var benchmarks = map[string]func(context.Context, *testing.B, *fixture, suite.BenchmarkData){
	"RunBenchmarkWriteThroughput": func(ctx context.Context, b *testing.B, f *fixture, data suite.BenchmarkData) {
		suite.RunBenchmarkWriteThroughput(ctx, b, f, data, false, nil)
	},
	"RunBenchmarkStoreList": func(ctx context.Context, b *testing.B, f *fixture, data suite.BenchmarkData) {
		must(b, suite.PrecreateBenchmarkPods(ctx, f, data))
		suite.RunBenchmarkStoreList(ctx, b, f, data, false)
	},
	"RunBenchmarkStoreStats": func(ctx context.Context, b *testing.B, f *fixture, data suite.BenchmarkData) {
		must(b, suite.PrecreateBenchmarkPods(ctx, f, data))
		suite.RunBenchmarkStoreStats(ctx, b, f)
	},
}

// tools/test --long runs each once, to see it pass.
func BenchmarkStorageSuite(b *testing.B) {
	const namespaces, podsPerNamespace, nodes = 5, 40, 10
	for _, program := range []harness.Program{harness.Skiffd, harness.Etcd} {
		for _, name := range slices.Sorted(maps.Keys(benchmarks)) {
			b.Run(program.Name+"/"+name, func(b *testing.B) {
				data := suite.PrepareBenchmarkData(namespaces, podsPerNamespace, nodes)
				benchmarks[name](b.Context(), b, newFixture(b, program), data)
			})
		}
	}
}

// Functions of the suite that cannot be called from outside Kubernetes, each with the reason.
var uncallable = map[string]string{}

func TestNoFunctionOfTheSuiteIsForgotten(t *testing.T) {
	called := map[string]bool{}
	for _, group := range groups {
		group.cases(func(name string, _ func(context.Context, *testing.T, *fixture)) {
			function, _, _ := strings.Cut(name, ",")
			called[function] = true
		})
	}
	for name := range benchmarks {
		called[name] = true
	}

	exported := runFunctionsOfSuite(t)
	for _, name := range exported {
		if called[name] == (uncallable[name] != "") {
			t.Errorf("%s must be either called, or listed as uncallable with a reason", name)
		}
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(called)), maps.Keys(uncallable)) {
		if !slices.Contains(exported, name) {
			t.Errorf("the suite has no %s", name)
		}
	}
	t.Logf("%d of %d functions are called", len(called), len(exported))
}

func runFunctionsOfSuite(t *testing.T) (names []string) {
	listing, err := exec.Command("go", "list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`,
		reflect.TypeFor[suite.BenchmarkData]().PkgPath()).Output()
	must(t, err)
	for path := range strings.Lines(string(listing)) {
		file, err := parser.ParseFile(token.NewFileSet(), strings.TrimSpace(path), nil, parser.SkipObjectResolution)
		must(t, err)
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv == nil && strings.HasPrefix(f.Name.Name, "Run") {
				names = append(names, f.Name.Name)
			}
		}
	}
	return names
}

func nameOf(function any) string {
	qualified := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	return qualified[strings.LastIndex(qualified, ".")+1:]
}

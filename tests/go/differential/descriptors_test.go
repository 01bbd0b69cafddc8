package differential

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	_ "go.etcd.io/etcd/api/v3/etcdserverpb"
	_ "go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	_ "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	_ "google.golang.org/grpc/health/grpc_health_v1"
	_ "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"skiff/tests/harness"
)

// facts holds one line for each thing that a client can notice about a protocol.
type facts map[string]bool

func (f facts) add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = true }

func (f facts) addEnums(enums protoreflect.EnumDescriptors) {
	for i := range enums.Len() {
		enum := enums.Get(i)
		for j := range enum.Values().Len() {
			value := enum.Values().Get(j)
			f.add("enum %s: %s = %d", enum.FullName(), value.Name(), value.Number())
		}
	}
}

func (f facts) addMessages(messages protoreflect.MessageDescriptors) {
	for i := range messages.Len() {
		message := messages.Get(i)
		f.add("message %s", message.FullName())
		for j := range message.Fields().Len() {
			field := message.Fields().Get(j)
			var oneof protoreflect.Name
			if field.ContainingOneof() != nil {
				oneof = field.ContainingOneof().Name()
			}
			f.add("field %s = %d: %s %s %s, json %s, packed %t, presence %t, oneof %q",
				field.FullName(), field.Number(), field.Cardinality(), field.Kind(),
				protodesc.ToFieldDescriptorProto(field).GetTypeName(),
				field.JSONName(), field.IsPacked(), field.HasPresence(), oneof)
		}
		f.addEnums(message.Enums())
		f.addMessages(message.Messages())
	}
}

func (f facts) addServices(services protoreflect.ServiceDescriptors) {
	for i := range services.Len() {
		methods := services.Get(i).Methods()
		for j := range methods.Len() {
			method := methods.Get(j)
			f.add("rpc %s(%s, stream %t) returns (%s, stream %t)", method.FullName(),
				method.Input().FullName(), method.IsStreamingClient(),
				method.Output().FullName(), method.IsStreamingServer())
		}
	}
}

func factsOf(files *protoregistry.Files, pkg protoreflect.FullName) facts {
	f := facts{}
	files.RangeFilesByPackage(pkg, func(file protoreflect.FileDescriptor) bool {
		// These two describe etcd's Raft log, which no client sees.
		if name := filepath.Base(file.Path()); name != "raft_internal.proto" && name != "etcdserver.proto" {
			f.addServices(file.Services())
			f.addMessages(file.Messages())
			f.addEnums(file.Enums())
		}
		return true
	})
	return f
}

func compileOurProtos(t *testing.T) *protoregistry.Files {
	const dir = "../../../api/proto"
	sources, _ := filepath.Glob(dir + "/*.proto")
	compiled := filepath.Join(t.TempDir(), "descriptors")
	harness.Spawn(t, exec.Command("protoc", slices.Concat([]string{
		"--proto_path=skiff/proto=" + dir, "--include_imports", "--descriptor_set_out=" + compiled,
	}, sources)...)).Succeed()

	encoded, err := os.ReadFile(compiled)
	if err != nil {
		t.Fatal(err)
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(encoded, &set); err != nil {
		t.Fatal(err)
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestDescriptorsMatchEtcd(t *testing.T) {
	files := compileOurProtos(t)
	for _, pkg := range []protoreflect.FullName{
		"etcdserverpb", "mvccpb", "authpb", "v3lockpb", "v3electionpb", "grpc.health.v1", "grpc.reflection.v1",
	} {
		ours, theirs := factsOf(files, pkg), factsOf(protoregistry.GlobalFiles, pkg)
		if len(theirs) == 0 {
			t.Errorf("package %s is not linked into the test", pkg)
		}
		for _, fact := range slices.Sorted(maps.Keys(theirs)) {
			if !ours[fact] {
				t.Errorf("only in etcd:  %s", fact)
			}
		}
		for _, fact := range slices.Sorted(maps.Keys(ours)) {
			if !theirs[fact] {
				t.Errorf("only in Skiff: %s", fact)
			}
		}
		t.Logf("%s: %d facts", pkg, len(theirs))
	}
}

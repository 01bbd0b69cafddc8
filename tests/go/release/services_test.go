package release

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"skiff/tests/harness"
)

// describeServices asks the server for its methods, and for the messages of the skiff.v1 services.
// The tests in ../differential compare the other messages with etcd's.
func describeServices(t *testing.T, server *harness.Server) []string {
	stream, err := reflection.NewServerReflectionClient(server.Dial()).ServerReflectionInfo(harness.Context(t))
	check(t, err)
	ask := func(request *reflection.ServerReflectionRequest) *reflection.ServerReflectionResponse {
		check(t, stream.Send(request))
		reply, err := stream.Recv()
		check(t, err)
		return reply
	}
	facts := map[string]bool{}
	add := func(format string, values ...any) { facts[fmt.Sprintf(format, values...)] = true }
	addEnums := func(scope string, enums []*descriptorpb.EnumDescriptorProto) {
		for _, enum := range enums {
			for _, value := range enum.Value {
				add("enum %s.%s: %s = %d", scope, enum.GetName(), value.GetName(), value.GetNumber())
			}
		}
	}
	var addMessages func(string, []*descriptorpb.DescriptorProto)
	addMessages = func(scope string, messages []*descriptorpb.DescriptorProto) {
		for _, message := range messages {
			name := scope + "." + message.GetName()
			for _, field := range message.Field {
				oneof := ""
				if field.OneofIndex != nil {
					oneof = " in " + message.OneofDecl[field.GetOneofIndex()].GetName()
				}
				add("field %s.%s = %d: %s %s%s%s", name, field.GetName(), field.GetNumber(), field.GetLabel(), field.GetType(), field.GetTypeName(), oneof)
			}
			addEnums(name, message.EnumType)
			addMessages(name, message.NestedType)
		}
	}

	list := ask(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}})
	for _, listed := range list.GetListServicesResponse().GetService() {
		add("service %s", listed.Name)
		files := ask(&reflection.ServerReflectionRequest{
			MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: listed.Name}})
		for _, encoded := range files.GetFileDescriptorResponse().GetFileDescriptorProto() {
			var file descriptorpb.FileDescriptorProto
			check(t, proto.Unmarshal(encoded, &file))
			for _, service := range file.Service {
				for _, method := range service.Method {
					add("rpc %s.%s/%s(%s, stream %t) returns (%s, stream %t)", file.GetPackage(), service.GetName(), method.GetName(),
						method.GetInputType(), method.GetClientStreaming(), method.GetOutputType(), method.GetServerStreaming())
				}
			}
			if file.GetPackage() == "skiff.v1" {
				addEnums("skiff.v1", file.EnumType)
				addMessages("skiff.v1", file.MessageType)
			}
		}
	}
	return slices.Sorted(maps.Keys(facts))
}

func TestNoMethodOrFieldIsRemovedOrRetyped(t *testing.T) {
	t.Parallel()
	forEach(t, "services.txt", func(t *testing.T, path string) {
		includes(t, "no longer served", describeServices(t, harness.Start(t, harness.Skiffd)), readLines(t, path))
	})
}

// startForMetrics returns a server that has every optional metric of the first release to report.
func startForMetrics(t *testing.T) *harness.Server {
	server := harness.Start(t, harness.Skiffd, "--metrics=extensive")
	harness.Put(t, server.Client(), "a", "b")
	return server
}

// describeMetrics lists each metric's name and type, and the names of its labels.
func describeMetrics(t *testing.T, server *harness.Server) (lines []string) {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(harness.Fetch(t, "GET", server.URL+"/metrics", "").Body))
	check(t, err)
	for name, family := range families {
		lines = append(lines, fmt.Sprint(name, " ", family.GetType()))
		for _, metric := range family.Metric {
			for _, label := range metric.Label {
				lines = append(lines, fmt.Sprint(name, " by ", label.GetName()))
			}
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func TestNoMetricIsRemovedOrRetyped(t *testing.T) {
	t.Parallel()
	forEach(t, "metrics.txt", func(t *testing.T, path string) {
		includes(t, "no longer reported", describeMetrics(t, startForMetrics(t)), readLines(t, path))
	})
}

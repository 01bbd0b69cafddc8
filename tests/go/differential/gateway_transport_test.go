package differential

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"sync"
	"testing"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// routesOf gives the paths that etcd's schema names for a method.
func routesOf(rpc protoreflect.MethodDescriptor) (paths []string) {
	rule := proto.GetExtension(rpc.Options(), annotations.E_Http).(*annotations.HttpRule)
	if rule == nil {
		return nil
	}
	for _, binding := range append([]*annotations.HttpRule{rule}, rule.AdditionalBindings...) {
		paths = append(paths, binding.GetPost())
	}
	return paths
}

// gatewayTransport sends JSON. It insists on one spelling of each reply and one HTTP status for each
// code, so if two servers' outcomes are equal, so were their responses.
type gatewayTransport struct {
	t      testing.TB
	url    string
	client *http.Transport
	grpc   transport // For RangeStream, which has no route, and for watches that take requests as they go.
	calls  int
}

func dialGateway(t testing.TB, url string) transport {
	return &gatewayTransport{t: t, url: url, client: &http.Transport{}, grpc: dialGRPC(t, url)}
}

func (g *gatewayTransport) open(ctx context.Context, method string) (stream, error) {
	rpc := describe(method)
	paths := routesOf(rpc)
	if paths == nil || method == pb.Watch_Watch_FullMethodName {
		return g.grpc.open(ctx, method)
	}
	// Take turns at the paths, and at the spellings of a request.
	g.calls++
	s := &gatewayStream{t: g.t, streaming: rpc.IsStreamingServer(), spelling: protojson.MarshalOptions{
		UseProtoNames: g.calls&1 > 0, UseEnumNumbers: g.calls&2 > 0, EmitUnpopulated: g.calls&4 > 0, Multiline: g.calls&8 > 0,
	}}
	url := g.url + paths[g.calls%len(paths)]
	s.post = sync.OnceValues(func() (*http.Response, error) {
		return g.client.RoundTrip(must(http.NewRequestWithContext(ctx, "POST", url, &s.body)))
	})
	return s, nil
}

func (g *gatewayTransport) close() {
	g.client.CloseIdleConnections()
	g.grpc.close()
}

type gatewayStream struct {
	t         testing.TB
	streaming bool
	spelling  protojson.MarshalOptions
	body      bytes.Buffer
	post      func() (*http.Response, error)
	replies   *json.Decoder
}

func (s *gatewayStream) send(request proto.Message) error {
	s.body.Write(must(s.spelling.Marshal(request)))
	return nil
}

func (s *gatewayStream) closeSend() { go s.post() }

func (s *gatewayStream) receive(reply proto.Message) error {
	response, err := s.post()
	if err != nil {
		return err
	}
	first := s.replies == nil
	if first {
		s.replies = json.NewDecoder(response.Body)
	}
	var text json.RawMessage
	if err := s.replies.Decode(&text); err != nil {
		response.Body.Close()
		return err
	}

	result, failure := text, json.RawMessage(nil)
	if s.streaming {
		var line struct{ Result, Error json.RawMessage }
		if err := json.Unmarshal(text, &line); err != nil {
			return err
		}
		result, failure = line.Result, line.Error
	} else if response.StatusCode != http.StatusOK {
		failure = text
	}
	var outcome struct {
		Code    codes.Code
		Message string
	}
	if failure != nil {
		err = json.Unmarshal(failure, &outcome)
		_, _ = io.Copy(io.Discard, response.Body) // So that the connection is used again.
		response.Body.Close()
	} else {
		err = decodeExactly(result, reply)
	}
	if err != nil || first && response.StatusCode != runtime.HTTPStatusFromCode(outcome.Code) {
		s.t.Errorf("%s: %v, in %s %.1000s", response.Request.URL, err, response.Status, text)
	}
	return status.Error(outcome.Code, outcome.Message)
}

// decodeExactly requires the schema's names, quoted 64-bit numbers, enum names and no defaults.
func decodeExactly(text []byte, reply proto.Message) error {
	if err := protojson.Unmarshal(text, reply); err != nil {
		return err
	}
	proper := must(protojson.MarshalOptions{UseProtoNames: true}.Marshal(reply))
	var got, want any
	if json.Unmarshal(text, &got) != nil || json.Unmarshal(proper, &want) != nil || !reflect.DeepEqual(got, want) {
		return fmt.Errorf("want the spelling %.1000s", proper)
	}
	return nil
}

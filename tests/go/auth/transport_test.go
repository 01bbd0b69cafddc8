package auth

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	_ "go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	_ "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

// An rpc is a method of a service.
type rpc struct{ protoreflect.MethodDescriptor }

// etcdRPC takes a path such as /etcdserverpb.KV/Range.
func etcdRPC(path string) rpc {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(
		protoreflect.FullName(strings.ReplaceAll(path[1:], "/", ".")))
	if err != nil {
		panic(fmt.Sprint(path, ": ", err))
	}
	return rpc{found.(protoreflect.MethodDescriptor)}
}

func (r rpc) path() string { return fmt.Sprintf("/%s/%s", r.Parent().FullName(), r.Name()) }

func (r rpc) newReply() proto.Message {
	if known, err := protoregistry.GlobalTypes.FindMessageByName(r.Output().FullName()); err == nil {
		return known.New().Interface()
	}
	return dynamicpb.NewMessage(r.Output())
}

// silence is the message of a stream that ended well, but without a reply.
const silence = "(no reply)"

// An answer is a call's first reply, or its error.
type answer struct {
	reply      proto.Message
	code       codes.Code
	message    string
	httpStatus int
}

func (a answer) equal(other answer) bool {
	return a.code == other.code && a.message == other.message && a.httpStatus == other.httpStatus &&
		proto.Equal(a.reply, other.reply)
}

func (a answer) String() string {
	text := fmt.Sprintf("%s %q", a.code, a.message)
	if a.reply != nil {
		text = show(a.reply)
	}
	if a.httpStatus != 0 {
		text = fmt.Sprintf("HTTP %d %s", a.httpStatus, text)
	}
	return text
}

func show(message proto.Message) string {
	return fmt.Sprintf("{%.1000s}", prototext.MarshalOptions{}.Format(message))
}

func failure(err error) answer {
	return answer{code: status.Code(err), message: status.Convert(err).Message()}
}

// A stream is a gRPC call that is under way. Nothing is ever retried, or logged in again.
type stream struct {
	rpc rpc
	grpc.ClientStream
	err error
}

func (s *side) open(ctx context.Context, headers metadata.MD, method rpc) *stream {
	call, err := s.conn.NewStream(metadata.NewOutgoingContext(ctx, headers),
		&grpc.StreamDesc{ClientStreams: method.IsStreamingClient(), ServerStreams: true}, method.path())
	return &stream{method, call, err}
}

func (s *stream) send(request proto.Message) *stream {
	if s.err == nil {
		_ = s.SendMsg(request) // next() tells why.
	}
	return s
}

func (s *stream) next() answer {
	reply := s.rpc.newReply()
	if s.err == nil {
		s.err = s.RecvMsg(reply)
	}
	if s.err == io.EOF {
		return answer{message: silence}
	}
	if s.err != nil {
		return failure(s.err)
	}
	return answer{reply: reply}
}

// fetch makes an HTTP request. The caller must close the body.
func (s *side) fetch(ctx context.Context, verb, path, token string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, verb, s.server.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "*/*") // See TestTheGatewayNeverActsAsTheServer.
	if token != "" {
		request.Header.Set("Authorization", token)
	}
	return s.http.Do(request)
}

// post makes a call through the JSON gateway.
func (s *side) post(ctx context.Context, route, token string, method rpc, request proto.Message) answer {
	body, err := protojson.Marshal(request)
	if err != nil {
		panic(err)
	}
	response, err := s.fetch(ctx, http.MethodPost, route, token, body)
	if err != nil {
		return failure(err)
	}
	defer response.Body.Close()
	line, err := bufio.NewReader(response.Body).ReadBytes('\n')
	if err != nil && err != io.EOF {
		return failure(err)
	}
	a := decode(line, method, response.StatusCode == http.StatusOK)
	a.httpStatus = response.StatusCode
	return a
}

func decode(line []byte, method rpc, ok bool) answer {
	var body struct {
		Result, Error json.RawMessage
		Code          codes.Code
		Message       string
	}
	if ok && len(line) == 0 {
		return answer{message: silence}
	}
	if json.Unmarshal(line, &body) != nil {
		return answer{code: codes.Unknown, message: string(line)}
	}
	switch {
	case bytes.HasPrefix(body.Error, []byte("{")):
		return decode(body.Error, method, false)
	case !ok:
		return answer{code: body.Code, message: body.Message}
	case method.IsStreamingServer():
		line = body.Result
	}
	reply := method.newReply()
	if err := protojson.Unmarshal(line, reply); err != nil {
		return failure(err)
	}
	return answer{reply: reply}
}

// Package differential holds Skiff against etcd itself: the same protocol, and the same answers.
package differential

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"skiff/tests/harness"
)

func describe(method string) protoreflect.MethodDescriptor {
	name := protoreflect.FullName(strings.ReplaceAll(method[1:], "/", "."))
	rpc, err := protoregistry.GlobalFiles.FindDescriptorByName(name)
	if err != nil {
		panic(err)
	}
	return rpc.(protoreflect.MethodDescriptor)
}

// outcome is all that a call gave back.
type outcome struct {
	replies []proto.Message
	code    codes.Code
	message string
}

func (o outcome) equal(other outcome) bool {
	return o.code == other.code && o.message == other.message &&
		slices.EqualFunc(o.replies, other.replies, proto.Equal)
}

func (o outcome) String() string {
	return fmt.Sprintf("%s %q %s", o.code, o.message, show(o.replies...))
}

func show[M proto.Message](messages ...M) string {
	var text strings.Builder
	for _, message := range messages {
		fmt.Fprintf(&text, "{%.3000s}", prototext.MarshalOptions{EmitUnknown: true}.Format(message))
	}
	return text.String()
}

// side is one of the two servers.
type side struct {
	name   string
	server *harness.Server
	transport
}

// begin sends a call's requests, and returns a function that waits for its outcome.
func (s *side) begin(ctx context.Context, method string, requests ...proto.Message) func() outcome {
	call, err := s.open(ctx, method)
	if err == nil {
		for _, request := range requests {
			_ = call.send(request) // receive() tells why.
		}
		call.closeSend()
	}
	return func() (o outcome) {
		replyType, _ := protoregistry.GlobalTypes.FindMessageByName(describe(method).Output().FullName())
		for err == nil {
			reply := replyType.New().Interface()
			if err = call.receive(reply); err == nil {
				o.replies = append(o.replies, reply)
			}
		}
		if err != io.EOF {
			o.code, o.message = status.Code(err), status.Convert(err).Message()
		}
		return o
	}
}

// pair is etcd and Skiff, fed the same requests.
type pair struct {
	t     *testing.T
	dial  dialer
	sides [2]*side

	operations int
	tally      map[string]int // Of methods and their outcomes.
}

// startPair gives both servers the same flags.
func startPair(t *testing.T, dial dialer, flags ...string) *pair {
	return startUnlikePair(t, dial, flags, nil)
}

// startUnlikePair gives Skiff more flags, which must change none of its answers.
func startUnlikePair(t *testing.T, dial dialer, flags, skiffOnly []string) *pair {
	flags = slices.Concat(flags, []string{"--advertise-client-urls", "http://member.invalid:2379"})
	// etcd would log every request that it refuses. Silenced, it does not say when it is ready.
	quietEtcd := harness.Etcd
	quietEtcd.Ready = ""
	p := &pair{t: t, dial: dial, tally: map[string]int{}, sides: [2]*side{
		{name: "etcd", server: harness.Start(t, quietEtcd,
			slices.Concat(flags, []string{"--log-level=panic", "--unsafe-no-fsync"})...)},
		{name: "Skiff", server: harness.Start(t, harness.Skiffd, slices.Concat(flags, skiffOnly)...)},
	}}
	p.connect()
	t.Cleanup(p.disconnect)
	return p
}

func (p *pair) connect() {
	for _, s := range p.sides {
		harness.Eventually(p.t, s.name+" to serve", func() bool {
			s.transport = p.dial(p.t, s.server.URL)
			probe := s.begin(harness.Context(p.t), pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: []byte("a")})
			if probe().code == codes.OK {
				return true
			}
			s.close()
			return false
		})
	}
}

func (p *pair) disconnect() {
	for _, s := range p.sides {
		s.close()
	}
}

func (p *pair) restart(crash bool) {
	p.disconnect()
	for _, s := range p.sides {
		if crash {
			s.server.Kill()
		} else {
			s.server.Signal(syscall.SIGTERM)
			s.server.Wait()
		}
		s.server.Restart()
	}
	p.connect()
	p.count("restart")
}

func (p *pair) count(what string) {
	p.operations++
	p.tally[what]++
}

// both makes a call on each side, and compares nothing.
func (p *pair) both(method string, requests ...proto.Message) (etcd, skiff outcome) {
	ctx, cancel := context.WithTimeout(p.t.Context(), harness.Patience)
	defer cancel()
	first, second := p.sides[0].begin(ctx, method, requests...), p.sides[1].begin(ctx, method, requests...)
	return first(), second()
}

// call requires the same outcome from both sides. It returns the first reply, or nil.
func (p *pair) call(method string, requests ...proto.Message) proto.Message {
	p.t.Helper()
	etcd, skiff := p.both(method, requests...)
	normalise(requests[0], &etcd)
	normalise(requests[0], &skiff)
	if !etcd.equal(skiff) {
		p.t.Fatalf("operation %d, %s %s\netcd:  %s\nSkiff: %s", p.operations, method, show(requests...), etcd, skiff)
	}
	p.count(method + " " + etcd.code.String())
	if len(etcd.replies) == 0 {
		return nil
	}
	return etcd.replies[0]
}

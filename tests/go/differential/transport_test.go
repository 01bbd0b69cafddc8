package differential

import (
	"context"
	"math"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
)

// A transport carries calls to one server, and never retries. Methods go by their gRPC paths, and
// errors are gRPC statuses.
type transport interface {
	open(ctx context.Context, method string) (stream, error)
	close()
}

// A stream is one call, of any kind.
type stream interface {
	send(request proto.Message) error
	closeSend()
	// Returns io.EOF once the call has ended well.
	receive(reply proto.Message) error
}

type dialer func(t testing.TB, url string) transport

type grpcTransport struct{ conn *grpc.ClientConn }

func dialGRPC(t testing.TB, url string) transport {
	const windowBytes = 4 << 20 // Fixed, which spares the pings that would measure it.
	conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(url, "http://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		t.Fatal(err)
	}
	return grpcTransport{conn}
}

func (g grpcTransport) open(ctx context.Context, method string) (stream, error) {
	rpc := describe(method)
	s, err := g.conn.NewStream(ctx, &grpc.StreamDesc{
		ClientStreams: rpc.IsStreamingClient(), ServerStreams: true,
	}, method)
	return grpcStream{s}, err
}

func (g grpcTransport) close() { g.conn.Close() }

type grpcStream struct{ grpc.ClientStream }

func (s grpcStream) send(request proto.Message) error  { return s.SendMsg(request) }
func (s grpcStream) closeSend()                        { _ = s.CloseSend() }
func (s grpcStream) receive(reply proto.Message) error { return s.RecvMsg(reply) }

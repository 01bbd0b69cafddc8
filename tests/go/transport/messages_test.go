package transport

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcgzip "google.golang.org/grpc/encoding/gzip"

	"skiff/tests/harness"
)

// By default, a message may be this long.
const messageLimit = 2 << 20

// gzipped compresses count copies of part.
func gzipped(part []byte, count int) []byte {
	var output bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&output, gzip.BestSpeed)
	for range count {
		_, _ = writer.Write(part) // A buffer takes everything.
	}
	_ = writer.Close()
	return output.Bytes()
}

func TestAHugeMessageIsRefusedWithMemoryFlat(t *testing.T) {
	t.Parallel()
	megabyte := make([]byte, 1_000_000)
	bomb := withPrefix(1, gzipped(megabyte, 300))
	harness.Equal(t, "300 MB fit in one", len(bomb) < len(megabyte), true)
	for _, path := range []string{putPath, watchPath} {
		t.Run(path[1:], func(t *testing.T) {
			server := harness.Start(t, harness.Subject())
			p := connect(t, server)
			p.survived()
			judge := boundGrowth(t, server, 32)

			plain := p.open(path).send(prefix(0, 300*len(megabyte)))
			for range 300 {
				plain.send(megabyte)
			}
			plain.closeSend().expect(codes.ResourceExhausted, "grpc: received message larger than max (300000000 vs. 2097152)")
			p.open(path, "grpc-encoding", "gzip").send(bomb).closeSend().
				expect(codes.ResourceExhausted, "grpc: received message after decompression larger than max 2097152")
			p.survived()
			judge()
		})
	}
}

func TestAMessageIsJudgedByItsPrefix(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject()))
	for _, length := range []int{messageLimit + 1, 1 << 31, 1<<32 - 1} {
		p.open(putPath).send(prefix(0, length)).
			expect(codes.ResourceExhausted, fmt.Sprintf("grpc: received message larger than max (%d vs. 2097152)", length))
	}

	// One of exactly the limit gets as far as the store.
	largest := marshal(&pb.PutRequest{Key: []byte("k"), Value: make([]byte, messageLimit-7)})
	harness.Equal(t, "the size", len(largest), messageLimit)
	p.open(putPath).send(withPrefix(0, largest)).closeSend().expect(codes.InvalidArgument, "etcdserver: request is too large")
	p.open(putPath, "grpc-encoding", "gzip").send(withPrefix(1, gzipped(largest, 1))).closeSend().
		expect(codes.InvalidArgument, "etcdserver: request is too large")
}

func TestGzipRequests(t *testing.T) {
	t.Parallel()
	connection := harness.Start(t, harness.Subject()).Dial(grpc.WithDefaultCallOptions(grpc.UseCompressor(grpcgzip.Name)))
	survived := witness(t, connection)
	kv := pb.NewKVClient(connection)
	for _, value := range []string{"", "small", strings.Repeat("large", 200_000)} {
		_, err := kv.Put(harness.Context(t), &pb.PutRequest{Key: smallRange.Key, Value: []byte(value)})
		check(t, err)
		reply, err := kv.Range(harness.Context(t), smallRange)
		check(t, err)
		harness.Equal(t, "the value came back", string(reply.Kvs[0].Value) == value, true)
	}
	survived()
}

func TestEncodingsAndDamagedMessages(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Subject())
	body := marshal(smallRange)
	plain, packed := withPrefix(0, body), gzipped(body, 1)
	for name, c := range map[string]struct {
		encoding string
		data     []byte
		code     codes.Code
		message  string
	}{
		"identity":          {"identity", plain, codes.OK, ""},
		"gzip, but unused":  {"gzip", plain, codes.OK, ""},
		"gzip in two parts": {"gzip", withPrefix(1, slices.Concat(gzipped(body[:2], 1), gzipped(body[2:], 1))), codes.OK, ""},
		"unknown":           {"rot13", withPrefix(1, body), codes.Unimplemented, `grpc: Decompressor is not installed for grpc-encoding "rot13"`},
		"unknown, unused":   {"rot13", plain, codes.Unimplemented, `grpc: Decompressor is not installed for grpc-encoding "rot13"`},
		"not named":         {absent, withPrefix(1, packed), codes.Internal, "grpc: compressed flag set with identity or empty encoding"},
		"not gzip":          {"gzip", withPrefix(1, []byte("this is not gzip")), codes.Internal, "grpc: failed to ..."},
		"gzip cut short":    {"gzip", withPrefix(1, packed[:len(packed)-4]), codes.Internal, "grpc: failed to ..."},
		"an unknown flag":   {absent, withPrefix(2, body), codes.Internal, "grpc: received unexpected payload format 2"},
		"not protobuf":      {absent, withPrefix(0, []byte{0xff}), codes.Internal, "..."},
	} {
		t.Run(name, func(t *testing.T) {
			p := connect(t, server)
			p.open(rangePath, "grpc-encoding", c.encoding).send(c.data).closeSend().expect(c.code, c.message)
			p.survived()
		})
	}
}

func TestAUnaryCallWithNoWholeMessageFails(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject()))
	for _, data := range [][]byte{nil, {0, 0}, framed(smallRange)[:7]} {
		if c := p.open(rangePath).send(data).closeSend().wait(); !c.ended || c.has(codes.OK, "") {
			t.Errorf("%v got %v", data, c)
		}
	}
	p.survived()
}

func TestMessagesNeedNotLineUpWithFrames(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject()))
	dripped := p.open(putPath)
	for part := range slices.Chunk(framed(smallPut), 1) {
		dripped.send(part)
		p.survived() // Not a ping, because etcd hangs up on a client that sends many.
	}
	dripped.closeSend().expect(codes.OK, "")

	padded := p.open(putPath)
	check(t, p.frames.WriteDataPadded(padded.id, true, framed(smallPut), make([]byte, 255)))
	p.window -= len(framed(smallPut)) + 256
	padded.expect(codes.OK, "")

	// More than a window of them, so the server must reopen it as it reads.
	const watches = 300
	packed := p.open(watchPath).send(bytes.Repeat(framed(watchOf(strings.Repeat("k", 5000))), watches))
	for range watches {
		packed.next()
	}
}

func TestHundredsOfLargePutsOnOneConnection(t *testing.T) {
	server := harness.Start(t, harness.Subject())
	connection, ctx, value := server.Dial(), harness.Context(t), make([]byte, 1_000_000)
	survived := witness(t, connection)
	var accepted, refused atomic.Int64
	var writers sync.WaitGroup
	for i := range harness.Scaled(200, 500) {
		writers.Go(func() {
			switch _, err := pb.NewKVClient(connection).Put(ctx, &pb.PutRequest{Key: fmt.Append(nil, "put/", i), Value: value}); {
			case err == nil:
				accepted.Add(1)
			case harness.IsRefusal(err):
				refused.Add(1)
			default:
				t.Errorf("put %d: %v", i, err)
			}
		})
	}
	writers.Wait()
	t.Logf("%d puts served and %d refused", accepted.Load(), refused.Load())
	// A connection's share of the default budget has room for 64.
	if accepted.Load() < 32 {
		t.Error("the puts kept each other out")
	}
	stored, err := server.Client().Get(ctx, "put/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	check(t, err)
	harness.Equal(t, "the count of keys", stored.Count, accepted.Load())
	survived()
}

package transport

import (
	"fmt"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"skiff/tests/harness"
)

// padding gives count headers of 10,000 bytes, which Huffman coding does not shorten.
func padding(count int) (pairs []string) {
	for i := range count {
		pairs = append(pairs, fmt.Sprint("padding-", i), strings.Repeat("X", 10_000))
	}
	return pairs
}

func TestLargeMetadataIsServedBesideAWatch(t *testing.T) {
	t.Parallel()
	plainAndTLS(t, harness.Subject(), func(t *testing.T, server *harness.Server) {
		connection := server.Dial()
		survived := witness(t, connection)
		for _, pairs := range [][]string{{"padding", strings.Repeat("X", 12<<10)}, padding(6)} {
			_, err := pb.NewKVClient(connection).Put(metadata.AppendToOutgoingContext(harness.Context(t), pairs...), smallPut)
			check(t, err)
		}
		survived()
	})
}

func TestMetadataPastTheLimitFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	p := connect(t, server)
	harness.Equal(t, "the advertised limit", p.settings[http2.SettingMaxHeaderListSize], 64<<10)
	events := p.watch("key")
	for _, count := range []int{7, 12} {
		p.invoke(putPath, smallPut, padding(count)...).expect(codes.ResourceExhausted, "...")
	}
	p.invoke(putPath, smallPut).expect(codes.OK, "")
	events.next()
	p.survived()

	// Go's client knows the limit, and keeps the call to itself.
	connection := server.Dial()
	survived := witness(t, connection)
	_, err := pb.NewKVClient(connection).Put(metadata.AppendToOutgoingContext(harness.Context(t), padding(100)...), smallPut)
	harness.Contains(t, fmt.Sprint(err), "65536")
	survived()
}

func TestOddHeadersAreServed(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Subject())
	for name, changes := range map[string][]string{
		"etcd 3.5.0's authority":     {":authority", "#initially=[127.0.0.1:2379;127.0.0.1:22379]"},
		"a socket's path":            {":authority", "/run/skiff/skiff.sock"},
		"a socket's URL":             {":authority", "unix:///run/my store/skiff.sock"},
		"an escaped path":            {":authority", "run%2Fskiff.sock"},
		"an address with a zone":     {":authority", "[fe80::1%eth0]:2379"},
		"an empty authority":         {":authority", ""},
		"host for authority":         {":authority", absent, "host", "localhost"},
		"host and authority at odds": {"host", "other"},
		"the wrong scheme":           {":scheme", "https"},
		"no te":                      {"te", absent},
		"a subtype":                  {"content-type", "application/grpc+proto"},
		"a parameter":                {"content-type", "application/grpc;charset=utf-8"},
		"spaces around a value":      {"note", " spaced "},
		"an empty value":             {"note", ""},
		"a value in UTF-8":           {"user-agent", "café"},
		"binary metadata":            {"padded-bin", "AA==", "bare-bin", "AA"},
		"unknown accepted encodings": {"grpc-accept-encoding", "rot13, zstd"},
	} {
		t.Run(name, func(t *testing.T) {
			connect(t, server).invoke(rangePath, smallRange, changes...).expect(codes.OK, "")
		})
	}
}

func TestUnknownPaths(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Subject())
	p := connect(t, server)
	for path, message := range map[string]string{
		"/etcdserverpb.KV/Get":       "unknown method Get for service etcdserverpb.KV",
		"/etcdserverpb.KV/range":     "unknown method range for service etcdserverpb.KV",
		"/etcdserverpb.KV/Range?a=b": "unknown method Range?a=b for service etcdserverpb.KV",
		"/etcdserverpb.Queue/Range":  "unknown service etcdserverpb.Queue",
		"/v3/kv/range":               "unknown service v3/kv",
		"/health":                    `malformed method name: "/health"`,
	} {
		c := p.invoke(path, smallRange).expect(codes.Unimplemented, message)
		harness.Equal(t, "the HTTP status", c.header(":status"), "200")
	}
	p.survived()
}

func TestAnErrorIsOnePercentEncodedHeaderBlock(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Subject())
	p := connect(t, server)
	for _, c := range []*call{
		p.invoke("/100%.é/Get", smallRange).expect(codes.Unimplemented, "unknown service 100%25.%C3%A9"),
		p.invoke(putPath, &pb.PutRequest{}).expect(codes.InvalidArgument, "etcdserver: key is not provided"),
	} {
		harness.Equal(t, "the count of blocks", len(c.blocks), 1)
		harness.Equal(t, "the HTTP status", c.header(":status"), "200")
		harness.Equal(t, "the content type", c.header("content-type"), "application/grpc")
	}
	err := server.Dial().Invoke(harness.Context(t), "/100%41.é/Get", smallRange, &pb.RangeResponse{})
	harness.FailsWith(t, err, codes.Unimplemented, "unknown service 100%41.é")
}

func TestOnlyPostMakesACall(t *testing.T) {
	t.Parallel()
	p := connect(t, harness.Start(t, harness.Subject()))
	for _, method := range []string{"GET", "PUT"} {
		c := p.invoke(putPath, smallPut, ":method", method).
			expect(codes.Internal, fmt.Sprintf("Received a HEADERS frame with :method %q which should be POST", method))
		harness.Equal(t, "the HTTP status", c.header(":status"), "405")
	}
	p.survived()
}

// Where a port serves plain HTTP over HTTP/2, such a request is that, and its path is unknown.
func TestAnotherContentTypeMakesNoCall(t *testing.T) {
	t.Parallel()
	plainAndTLS(t, harness.Subject(), func(t *testing.T, server *harness.Server) {
		want := "404"
		if harness.Subject() == harness.Etcd && server.TLS == nil {
			want = "415"
		}
		p := connect(t, server)
		for _, contentType := range []string{"application/json", "text/plain", absent} {
			harness.Equal(t, "the status for "+contentType, p.invoke(putPath, smallPut, "content-type", contentType).wait().header(":status"), want)
		}
		p.survived()
		stored, err := pb.NewKVClient(server.Dial()).Range(harness.Context(t), smallRange)
		check(t, err)
		harness.Equal(t, "the count of keys", stored.Count, 0)
	})
}

package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"

	"skiff/tests/harness"
)

// webClient makes requests in one major version of HTTP, and requires answers in it.
type webClient struct {
	t         *testing.T
	url       string
	version   int
	transport *http.Transport
}

func newWebClient(t *testing.T, server *harness.Server, version int) webClient {
	var protocols http.Protocols
	// With TLS it offers both versions, as curl does.
	protocols.SetHTTP1(version == 1 || server.TLS != nil)
	protocols.SetHTTP2(version == 2)
	protocols.SetUnencryptedHTTP2(version == 2)
	transport := &http.Transport{Protocols: &protocols, TLSClientConfig: server.TLS.Clone()}
	t.Cleanup(transport.CloseIdleConnections)
	return webClient{t, server.URL, version, transport}
}

func (w webClient) send(ctx context.Context, method, path, body string) *http.Response {
	w.t.Helper()
	request, err := http.NewRequestWithContext(ctx, method, w.url+path, strings.NewReader(body))
	check(w.t, err)
	response, err := w.transport.RoundTrip(request)
	check(w.t, err)
	w.t.Cleanup(func() { response.Body.Close() })
	harness.Equal(w.t, "the version of HTTP", response.ProtoMajor, w.version)
	return response
}

func (w webClient) expect(method, path, body string, status int, parts ...string) string {
	w.t.Helper()
	response := w.send(harness.Context(w.t), method, path, body)
	text, err := io.ReadAll(response.Body)
	check(w.t, err)
	harness.Equal(w.t, "the status of "+path, response.StatusCode, status)
	harness.Contains(w.t, string(text), parts...)
	return string(text)
}

func TestAClientThatOffersBothVersionsGetsGRPC(t *testing.T) {
	t.Parallel()
	server := startTLS(t, harness.Subject())
	for _, offer := range [][]string{{"h2", "http/1.1"}, {"http/1.1", "h2"}} {
		server.TLS.NextProtos = offer
		connection, err := tls.Dial("tcp", server.Address(), server.TLS)
		check(t, err)
		defer connection.Close()
		harness.Equal(t, "the choice", connection.ConnectionState().NegotiatedProtocol, "h2")
		witness(t, server.Dial())()
	}
}

func TestProbesAndTheGatewayOverHTTP2(t *testing.T) {
	t.Parallel()
	plainAndTLS(t, harness.Subject(), func(t *testing.T, server *harness.Server) {
		if server.TLS == nil {
			harness.BetterThanEtcd(t)
		}
		web := newWebClient(t, server, 2)
		web.expect("GET", "/version", "", 200, "etcdserver")
		web.expect("GET", "/health", "", 200, `"health":"true"`)
		web.expect("GET", "/livez", "", 200, "ok")
		web.expect("GET", "/readyz?verbose", "", 200, "[+]")
		web.expect("GET", "/metrics", "", 200, "etcd_server_has_leader 1")
		web.expect("GET", "/nowhere", "", 404)
		harness.Equal(t, "the body for HEAD", web.expect("HEAD", "/metrics", "", 200), "")
		web.expect("POST", "/v3/kv/put", `{}`, 400, "key is not provided")

		lines := bufio.NewReader(web.send(harness.Context(t), "POST", "/v3/watch", `{"create_request":{"key":"a2V5"}}`).Body)
		value := strings.Repeat("YWJj", 400_000)
		for _, want := range []string{`"created":true`, value} {
			line, err := lines.ReadString('\n')
			check(t, err)
			harness.Equal(t, "the watch's line is right", strings.Contains(line, want), true)
			web.expect("POST", "/v3/kv/put", `{"key":"a2V5","value":"`+value+`"}`, 200, "revision")
		}
		harness.Equal(t, "the value came back", strings.Contains(web.expect("POST", "/v3/kv/range", `{"key":"a2V5"}`, 200), value), true)

		_, err := pb.NewMaintenanceClient(server.Dial()).Alarm(harness.Context(t),
			&pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 7, Alarm: pb.AlarmType_NOSPACE})
		check(t, err)
		web.expect("GET", "/health", "", 503, "NOSPACE")
	})
}

func TestOneConnectionCarriesGRPCAndTheGateway(t *testing.T) {
	t.Parallel()
	p := connect(t, startTLS(t, harness.Subject()))
	events := p.watch("key")
	put := p.open("/v3/kv/put", "content-type", "application/json").send([]byte(`{"key":"a2V5"}`)).closeSend().wait()
	harness.Equal(t, "the status", put.header(":status"), "200")
	events.next()
}

func TestTheGatewayOverHTTP2KeepsItsBounds(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	p := connect(t, server)
	post := func(path, body string) *call {
		return p.open(path, "content-type", "application/json").send([]byte(body)).closeSend()
	}
	harness.Equal(t, "the status for a long body", post("/v3/kv/put", strings.Repeat(" ", 4<<20+1)).wait().header(":status"), "413")

	events := post("/v3/watch", `{"create_request":{"key":"a2V5"}}`)
	p.until("the watch", func() bool { return len(events.data) > 0 })
	events.cancel()
	p.survived()
	server.AwaitRest()
}

func TestPlainAndTLSShareAPort(t *testing.T) {
	t.Parallel()
	authority, plain := harness.NewAuthority(t), harness.FreeURL(t)
	secure := strings.Replace(plain, "http", "https", 1)
	server := harness.StartAt(t, harness.Subject(), plain+","+secure, authority.Issue("server").ServerFlags()...)
	// One that has yet to say which it speaks holds up nobody.
	server.URL = plain
	silent, err := net.Dial("tcp", server.Address())
	check(t, err)
	defer silent.Close()

	for url, config := range map[string]*tls.Config{plain: nil, secure: authority.ClientConfig()} {
		server.URL, server.TLS = url, config
		witness(t, server.Dial())()
		newWebClient(t, server, 1).expect("GET", "/health", "", 200, `"health":"true"`)
	}
}

func TestSharingAPortDoesNotWeakenTLS(t *testing.T) {
	t.Parallel()
	authority, plain := harness.NewAuthority(t), harness.FreeURL(t)
	secure := strings.Replace(plain, "http", "https", 1)
	server := harness.StartAt(t, harness.Skiffd, secure+","+plain,
		append(authority.Issue("server").ServerFlags(), "--trusted-ca-file", authority.CertFile)...)
	server.URL, server.TLS = secure, authority.ClientConfig(authority.Issue("client"))
	connect(t, server).invoke(putPath, smallPut).expect(codes.OK, "")

	// In TLS 1.3 the refusal comes after the client's side of the handshake.
	anonymous, err := tls.Dial("tcp", server.Address(), authority.ClientConfig())
	check(t, err)
	defer anonymous.Close()
	_, err = anonymous.Read(make([]byte, 1))
	if err == nil || !strings.Contains(err.Error(), "certificate required") {
		t.Errorf("a client with no certificate got %v", err)
	}
}

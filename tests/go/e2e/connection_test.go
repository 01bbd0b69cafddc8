package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"skiff/tests/harness"
)

const (
	askVersion = "GET /version HTTP/1.1\r\nHost: localhost\r\n\r\n"
	// The key is "key".
	watchKey = `{"create_request":{"key":"a2V5"}}`
)

// rawClient speaks to a server byte by byte.
type rawClient struct {
	net.Conn
	t     *testing.T
	input *bufio.Reader
}

func speakOver(t *testing.T, connection net.Conn) *rawClient {
	t.Cleanup(func() { connection.Close() })
	check(t, connection.SetDeadline(time.Now().Add(harness.Patience)))
	return &rawClient{connection, t, bufio.NewReader(connection)}
}

func dialRaw(t *testing.T, url string) *rawClient {
	t.Helper()
	scheme, address, _ := strings.Cut(url, "://")
	network := "tcp"
	if strings.HasPrefix(scheme, "unix") {
		network = "unix"
	}
	connection, err := net.Dial(network, address)
	check(t, err)
	return speakOver(t, connection)
}

func (c *rawClient) send(text string) *rawClient {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	check(c.t, err)
	return c
}

func (c *rawClient) post(path, body string) *rawClient {
	c.t.Helper()
	return c.send(fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", path, len(body), body))
}

func (c *rawClient) response() *http.Response {
	c.t.Helper()
	response, err := http.ReadResponse(c.input, nil)
	check(c.t, err)
	return response
}

// expect reads a whole response.
func (c *rawClient) expect(status int, parts ...string) {
	c.t.Helper()
	response := c.response()
	body, err := io.ReadAll(response.Body)
	check(c.t, err)
	equal(c.t, "the status of "+string(body), response.StatusCode, status)
	contains(c.t, string(body), parts...)
}

// rest returns what comes until the server hangs up.
func (c *rawClient) rest() string {
	c.t.Helper()
	rest, err := io.ReadAll(c.input)
	if os.IsTimeout(err) {
		c.t.Fatal("the server did not hang up")
	}
	return string(rest)
}

// watch returns the lines of a watch on "key", once it is created.
func (c *rawClient) watch() *bufio.Reader {
	c.t.Helper()
	lines := bufio.NewReader(c.post("/v3/watch", watchKey).response().Body)
	contains(c.t, nextLine(c.t, lines), `"created":true`)
	return lines
}

func nextLine(t *testing.T, lines *bufio.Reader) string {
	t.Helper()
	line, err := lines.ReadString('\n')
	check(t, err)
	return line
}

func startFails(t *testing.T, url string, flags []string, causes ...string) {
	t.Helper()
	harness.Spawn(t, exec.Command(harness.Built(t, "skiffd"),
		append([]string{"--data-dir", t.TempDir(), "--listen-client-urls", url}, flags...)...)).Fail(causes...)
}

func TestEveryURLServesBothProtocols(t *testing.T) {
	t.Parallel()
	urls := []string{harness.FreeURL(t), harness.FreeURL(t), "unix://" + socketPath(t)}
	server := harness.StartAt(t, harness.Skiffd, strings.Join(urls, ","))
	for _, server.URL = range urls {
		put(t, server.Client(), "key", "value")
		dialRaw(t, server.URL).send(askVersion).expect(200, "etcdserver")
	}
}

func TestHTTPAndMetricsURLsServeOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	web, metrics := harness.FreeURL(t), harness.FreeURL(t)
	server := harness.Start(t, harness.Skiffd, "--listen-client-http-urls", web, "--listen-metrics-urls", metrics)
	put(t, server.Client(), "key", "value")
	equal(t, "HTTP on the gRPC port", dialRaw(t, server.URL).send(askVersion).rest(), "")
	dialRaw(t, web).post("/v3/kv/range", `{"key":"a2V5"}`).expect(200, "dmFsdWU=")
	dialRaw(t, metrics).send("GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n").expect(200, "ok")
	dialRaw(t, metrics).post("/v3/kv/range", `{"key":"a2V5"}`).expect(404)
	for _, url := range []string{web, metrics} {
		equal(t, "gRPC on "+url, dialRaw(t, url).send(http2.ClientPreface).rest(), "")
	}
}

func TestUnixSocketFiles(t *testing.T) {
	t.Parallel()
	path := socketPath(t)
	server := harness.StartAt(t, harness.Skiffd, "unix://"+path)
	startFails(t, server.URL, nil, path, "in use")
	put(t, server.Client(), "key", "value")

	server.Kill()
	server.Restart()
	put(t, server.Client(), "key", "value")
	server.Stop()
	_, err := os.Lstat(path)
	equal(t, "the socket is gone", os.IsNotExist(err), true)

	check(t, os.WriteFile(path, []byte("precious"), 0o600))
	startFails(t, server.URL, nil, path, "not a socket")
	kept, err := os.ReadFile(path)
	check(t, err)
	equal(t, "the file", string(kept), "precious")
	startFails(t, server.URL+strings.Repeat("x", 100), nil, "too long")
}

func TestHTTPFraming(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	const putHead = "POST /v3/kv/put HTTP/1.1\r\nHost: localhost\r\n"

	t.Run("requests sent ahead are answered in order", func(t *testing.T) {
		client := dialRaw(t, server.URL).post("/v3/kv/put", `{"key":"YQ==","value":"Yg=="}`)
		client.send("\r\n").post("/v3/kv/range", `{"key":"YQ=="}`).send(strings.Repeat(askVersion, 1000))
		client.expect(200, "revision")
		client.expect(200, "Yg==")
		for range 1000 {
			client.expect(200, "etcdserver")
		}
	})
	t.Run("a byte at a time", func(t *testing.T) {
		drip := func(text string) *rawClient {
			client := dialRaw(t, server.URL)
			for _, letter := range text {
				client.send(string(letter))
				time.Sleep(time.Millisecond)
			}
			return client
		}
		drip(putHead+"Transfer-Encoding: chunked\r\n\r\n7\r\n{\"key\":\r\n7\r\n\"YQ==\"}\r\n0\r\n\r\n").expect(200, "revision")
		client := drip(http2.ClientPreface)
		frames := http2.NewFramer(client, client.input)
		check(t, frames.WriteSettings())
		check(t, frames.WritePing(false, [8]byte{}))
		awaitPing(t, frames, true)
	})
	t.Run("the body is asked for", func(t *testing.T) {
		client := dialRaw(t, server.URL).send(putHead + "Expect: 100-continue\r\nContent-Length: 14\r\n\r\n")
		client.expect(100)
		client.send(`{"key":"YQ=="}`).expect(200, "revision")
	})
	t.Run("HEAD gets no body", func(t *testing.T) {
		answer := dialRaw(t, server.URL).send("HEAD /version HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").rest()
		equal(t, "the end of "+answer, strings.HasSuffix(answer, "\r\n\r\n"), true)
	})
	t.Run("HTTP/1.0 gets no chunks", func(t *testing.T) {
		answer := dialRaw(t, server.URL).send("POST /v3/lease/keepalive HTTP/1.0\r\nContent-Length: 8\r\n\r\n{\"ID\":1}").rest()
		contains(t, answer, "\r\n\r\n{\"result\":")
	})

	for name, refusal := range map[string]struct {
		request string
		status  int
		cause   string
	}{
		"not HTTP":         {"hello there\r\n\r\n", 400, "not an HTTP/1 request"},
		"one long header":  {putHead + "A: " + strings.Repeat("a", 100<<10) + "\r\n\r\n", 431, "32768"},
		"many headers":     {putHead + strings.Repeat("A: a\r\n", 6000) + "\r\n", 431, "32768"},
		"a long body":      {putHead + "Content-Length: 4194305\r\n\r\n" + strings.Repeat(" ", 100<<10), 413, "4194304"},
		"a long chunk":     {putHead + "Transfer-Encoding: chunked\r\n\r\n400001\r\n", 413, "4194304"},
		"a long trailer":   {putHead + "Transfer-Encoding: chunked\r\n\r\n0\r\nA: " + strings.Repeat("a", 100<<10), 431, "32768"},
		"two lengths":      {putHead + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n{}", 400, "Content-Length"},
		"another encoding": {putHead + "Transfer-Encoding: gzip\r\n\r\n", 501, "chunked"},
	} {
		t.Run(name, func(t *testing.T) {
			client := dialRaw(t, server.URL).send(refusal.request)
			client.expect(refusal.status, refusal.cause)
			equal(t, "what follows", client.rest(), "")
		})
	}
}

func awaitPing(t *testing.T, frames *http2.Framer, isAnswer bool) {
	t.Helper()
	for {
		frame, err := frames.ReadFrame()
		check(t, err)
		if ping, ok := frame.(*http2.PingFrame); ok && ping.IsAck() == isAnswer {
			return
		}
	}
}

func TestAnHTTPClientThatLeavesGivesUpItsPlace(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	client := server.Client()
	lock := func() *rawClient {
		return dialRaw(t, server.URL).post("/v3/lock/lock", fmt.Sprintf(`{"name":"bG9jaw==","lease":"%d"}`, grant(t, client, 600)))
	}
	lock().expect(200, "key")
	waiter := lock()
	harness.Eventually(t, "a waiter", func() bool { return len(contents(t, client, "lock/")) == 2 })
	waiter.Close()
	harness.Eventually(t, "the waiter to go", func() bool { return len(contents(t, client, "lock/")) == 1 })
}

func TestAStopEndsHTTPStreamsProperly(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	dialRaw(t, server.URL)
	dialRaw(t, server.URL).send(askVersion).expect(200)
	lines := dialRaw(t, server.URL).watch()
	server.Stop()
	last, err := io.ReadAll(lines)
	check(t, err)
	contains(t, string(last), `"error"`, "14")
}

func TestGRPCConnectionSettings(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd,
		"--max-concurrent-streams=7", "--grpc-keepalive-interval=1s", "--grpc-keepalive-timeout=1s")
	client := dialRaw(t, server.URL).send(http2.ClientPreface)
	frames := http2.NewFramer(client, client.input)
	check(t, frames.WriteSettings())
	first, err := frames.ReadFrame()
	check(t, err)
	streams, _ := first.(*http2.SettingsFrame).Value(http2.SettingMaxConcurrentStreams)
	equal(t, "the limit on streams", streams, 7)
	check(t, frames.WriteSettingsAck())
	awaitPing(t, frames, false)
	client.rest()
}

func TestSilentConnectionsHoldNoThreadAndTimeOut(t *testing.T) {
	if testing.Short() {
		t.Skip("waits ten seconds")
	}
	t.Parallel()
	authority := harness.NewAuthority(t)
	plain, secure := harness.FreeURL(t), secureURL(t)
	server := harness.StartAt(t, harness.Skiffd, plain+","+secure, authority.Issue("server").ServerFlags()...)
	rested := dialRaw(t, plain).send(askVersion)
	rested.expect(200)

	var silent []*rawClient
	for range 50 {
		for _, opening := range []string{"", "P", "GET /version HTTP/1.1\r\n", http2.ClientPreface} {
			silent = append(silent, dialRaw(t, plain).send(opening), dialTLS(t, secure, authority.ClientConfig()).send(opening))
		}
		silent = append(silent, dialRaw(t, secure))
	}
	dialRaw(t, plain).send(askVersion).expect(200)
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", server.Pid()))
	check(t, err)
	if len(threads) > len(silent)/2 {
		t.Errorf("%d threads for %d connections", len(threads), len(silent))
	}
	for _, client := range silent {
		client.rest()
	}
	rested.send(askVersion).expect(200)
}

func TestStalledHTTPClientsGiveWayWhenMemoryIsShort(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd, "--admission-memory-bytes=16MiB")
	// Together they hold just over half the budget, so only one need go, and it may be any.
	const clients = 3
	answers := make(chan string, clients)
	for range clients {
		stalled := dialRaw(t, server.URL).
			send("POST /v3/kv/put HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4000000\r\n\r\n" + strings.Repeat(" ", 3<<20))
		go func() {
			answer, _ := io.ReadAll(stalled.input)
			answers <- string(answer)
		}()
	}
	select {
	case answer := <-answers:
		equal(t, "the answer", answer, "")
	case <-time.After(harness.Patience / 2): // Well before the minute that a body may take otherwise.
		t.Fatal("the server did not hang up")
	}
	put(t, server.Client(), "key", "value")
}

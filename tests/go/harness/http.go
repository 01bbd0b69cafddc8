package harness

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// Response is a whole HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes a request on a connection of its own, and returns once the response has begun. The
// headers are names and values in turn.
func Send(t testing.TB, method, url, body string, headers ...string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(Context(t), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true, DisableCompression: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { response.Body.Close() })
	return response
}

// Fetch is Send, and reads the response to its end.
func Fetch(t testing.TB, method, url, body string, headers ...string) Response {
	t.Helper()
	response := Send(t, method, url, body, headers...)
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatalf("%s %s: %v", method, url, err)
	}
	return Response{response.StatusCode, response.Header, string(text)}
}

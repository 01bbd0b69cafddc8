// Package console tests how the console is served and guarded. api/console/tests drives its pages.
package console

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"skiff/tests/harness"
)

const rangeOfA = `{"key": "YQ=="}`

func call(t *testing.T, server *harness.Server, route, body string, headers ...string) harness.Response {
	t.Helper()
	return harness.Fetch(t, "POST", server.URL+"/console/api/"+route, body, append(headers, "Skiff-Console", "1")...)
}

// addUsers makes root, and a reader of the key "a", and turns auth on.
func addUsers(t *testing.T, server *harness.Server) {
	client, ctx := server.Client(), harness.Context(t)
	check := func(_ any, err error) { harness.Check(t, err) }
	for _, name := range []string{"root", "reader"} {
		check(client.RoleAdd(ctx, name))
		check(client.UserAdd(ctx, name, "secret"))
		check(client.UserGrantRole(ctx, name, name))
	}
	check(client.RoleGrantPermission(ctx, "reader", "a", "", 0))
	check(client.AuthEnable(ctx))
}

func TestThePageHasAStrictPolicyAndNoCORS(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd, "--enable-grpc-gateway=false", "--console")
	server.Await("the console is at " + server.URL + "/console/")
	harness.Equal(t, "a redirect", harness.Fetch(t, "GET", server.URL+"/console", "").Header.Get("Location"), "/console/")
	for file, kind := range map[string]string{"": "text/html", "console.js": "text/javascript", "console.css": "text/css", "icon.svg": "image/svg"} {
		got := harness.Fetch(t, "GET", server.URL+"/console/"+file, "", "Origin", "http://other.example")
		harness.Contains(t, got.Header.Get("Content-Type"), kind)
		harness.Contains(t, got.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		harness.Equal(t, "CORS", got.Header.Get("Access-Control-Allow-Origin"), "")
	}
	harness.Equal(t, "another file", harness.Fetch(t, "GET", server.URL+"/console/../FORMAT", "").Status, 404)
	harness.Equal(t, "a call", call(t, server, "kv/range", rangeOfA).Status, 200)
}

func TestAFlagTurnsItOff(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd, "--console=false")
	harness.Equal(t, "the page", harness.Fetch(t, "GET", server.URL+"/console/", "").Status, 404)
	harness.Equal(t, "a call", call(t, server, "kv/range", rangeOfA).Status, 404)
}

func TestOtherSitesCannotCallWhateverCORSAllows(t *testing.T) {
	t.Parallel()
	const other = "http://other.example"
	server := harness.Start(t, harness.Skiffd, "--cors=*,"+other)
	api := server.URL + "/console/api/kv/range"
	harness.Equal(t, "without the header", harness.Fetch(t, "POST", api, rangeOfA).Status, 403)
	preflight := harness.Fetch(t, "OPTIONS", api, "", "Origin", other, "Access-Control-Request-Headers", "skiff-console")
	harness.Equal(t, "a preflight", preflight.Header.Get("Access-Control-Allow-Origin"), "")

	for _, from := range [][]string{{"Origin", other}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}} {
		harness.Equal(t, from[1], call(t, server, "kv/range", rangeOfA, from...).Status, 403)
		for _, route := range []string{"/v3/skiff/history/changes", "/v3beta/skiff%2Fhistory/changes"} {
			harness.Equal(t, route, harness.Fetch(t, "POST", server.URL+route, rangeOfA, from...).Status, 403)
		}
	}
	harness.Equal(t, "its own page", call(t, server, "kv/range", rangeOfA, "Origin", server.URL).Status, 200)
	harness.Equal(t, "outside the console", harness.Fetch(t, "POST", server.URL+"/v3/skiff/inspect/top", "{}").Status, 404)
}

func TestWithoutTLSItAnswersOnlyToAddressesAndListedNames(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd, "--host-whitelist=*,listed.example")
	for host, status := range map[string]int{
		"10.1.2.3": 200, "[::1]": 200, "[::1]:80": 200, "LOCALHOST:1": 200, "listed.example:2379": 200,
		"rebound.example": 421, "localhost.example": 421, "127.0.0.1.example": 421, "*": 421,
	} {
		harness.Equal(t, host, harness.Fetch(t, "GET", server.URL+"/console/", "", "Host", host).Status, status)
		harness.Equal(t, host, call(t, server, "whoami", "", "Host", host).Status, status)
		history := server.URL + "/v3/skiff/history/changes"
		harness.Equal(t, "a program at "+host, harness.Fetch(t, "POST", history, rangeOfA, "Host", host).Status, 200)
		page := harness.Fetch(t, "POST", history, rangeOfA, "Host", host, "Origin", "http://"+host)
		harness.Equal(t, "a page at "+host, page.Status == 200, status == 200)
	}
}

func TestUnderMutualTLSTheCertificateNamesTheUser(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	config := authority.ClientConfig(authority.Issue("reader"))
	server := harness.StartTLS(t, harness.Skiffd, config, append(authority.Issue("server").ServerFlags(),
		"--trusted-ca-file", authority.CertFile, "--client-cert-auth", "--bcrypt-cost=4")...)
	addUsers(t, server)

	for _, useHTTP2 := range []bool{false, true} {
		browser := &http.Transport{TLSClientConfig: config.Clone(), ForceAttemptHTTP2: useHTTP2}
		defer browser.CloseIdleConnections()
		post := func(route, body string) string {
			request, err := http.NewRequestWithContext(harness.Context(t), "POST", server.URL+"/console/api/"+route, strings.NewReader(body))
			harness.Check(t, err)
			request.Header.Set("Skiff-Console", "1")
			response, err := browser.RoundTrip(request)
			harness.Check(t, err)
			defer response.Body.Close()
			text, err := io.ReadAll(response.Body)
			harness.Check(t, err)
			return string(text)
		}
		harness.Equal(t, "the user", post("whoami", ""), `{"auth_enabled":true,"user":"reader","is_root":false}`)
		harness.Contains(t, post("kv/range", rangeOfA), "revision")
		harness.Contains(t, post("kv/put", rangeOfA), "permission denied")
		harness.Contains(t, post("skiff/inspect/top", "{}"), "permission denied")
	}
}

package transport

import (
	"fmt"
	"html"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"skiff/tests/harness"
)

type verdict string

const (
	passes  verdict = "passes"
	fails   verdict = "fails"
	skipped verdict = "is skipped"
	varies  verdict = "varies"
)

// difference is some of h2spec's cases on which Skiff's verdict is not etcd's.
type difference struct {
	over  string // "plain", "TLS" or both.
	cases string // As h2spec takes them on its command line.
	skiff verdict
	why   string
}

// In plain text etcd's HTTP/2 is grpc-go's, and with TLS it is that of Go's net/http.
var differences = []difference{
	{"plain TLS", "http2/3.5/2", fails,
		"What is not HTTP/2's preface is taken for HTTP/1. Skiff hangs up, but first answers 400."},
	{"plain TLS", "http2/5.1.1/2 http2/5.1/9 http2/5.1/12", fails,
		"nghttp2 keeps no record of closed streams, so it ignores HEADERS with an old id."},
	{"TLS", "http2/5.1/8 http2/5.1/11", fails,
		"nghttp2 ignores DATA on a closed stream, as grpc-go does. It may have crossed a reset."},
	{"plain TLS", "http2/5.1/5 http2/5.1/6 http2/6.1/2", varies,
		"The frame is refused if it comes before the response has closed the stream, and ignored after."},
	{"plain TLS", "http2/5.3.1/2 http2/6.3/1", fails,
		"Skiff announces that it has no use for RFC 7540's priorities, so nghttp2 skips PRIORITY frames unread."},
	{"TLS", "http2/8.1.2.3/1 http2/8.1.2.3/2 http2/8.1.2.3/4", fails,
		"A request with no method or path gets an error response and no reset, as from grpc-go."},
	{"TLS", "http2/8.1.2.3/3 http2/8.1.2.6/1 http2/8.1.2.6/2", fails,
		"Like grpc-go, Skiff has no use for :scheme or content-length, and does not check them."},

	{"plain", "generic/2/2 generic/2/3 http2/5.1.2/1 http2/5.3.1/1 http2/6.5.3/1 http2/6.9.1/1 http2/6.9.2/1 http2/6.9.2/2", passes,
		"These need a GET to be served. grpc-go refuses it at once, with no body."},
	{"plain", "http2/5.1/1 http2/5.1/2 http2/5.1/3 http2/6.4/2", passes,
		"grpc-go ignores frames on a stream that was never opened."},
	{"plain", "http2/8.2/1", passes,
		"grpc-go ignores PUSH_PROMISE."},
	{"plain", "http2/6.5.2/1 http2/6.5.2/3 http2/6.5.2/4 http2/6.9.1/2", passes,
		"grpc-go does not check the range of these settings, or of the connection's window."},
	{"plain", "http2/5.4.1/2", passes,
		"grpc-go hangs up on a bad frame without a GOAWAY."},
	{"plain TLS", "http2/6.9.1/3", passes,
		"etcd may have answered and reset the stream before its window overflows."},
	{"TLS", "http2/4.2/3", passes,
		"net/http allows larger frames than h2spec expects."},
	{"TLS", "http2/5.4.1/1", passes,
		"net/http hangs up a second after its GOAWAY, which is as long as h2spec waits here."},
	{"TLS", "http2/6.5.3/1", passes,
		"net/http hangs up on a SETTINGS frame that repeats a setting."},
	{"TLS", "http2/8.1.2.2/1", passes,
		"net/http answers a connection header with 400. Skiff resets the stream, as grpc-go does."},
}

type h2specResult struct {
	verdict       verdict
	title, detail string
}

// The report is not quite XML, because what h2spec saw goes into it unescaped.
var reportedCase = regexp.MustCompile(`(?s)<testcase package="(.*?)" classname="(.*?)" time=".*?">\s*(.*?)\s*</testcase>`)

// runH2spec gives each case's result, by its name.
func runH2spec(t *testing.T, server *harness.Server) map[string]h2specResult {
	host, port, err := net.SplitHostPort(server.Address())
	check(t, err)
	report := filepath.Join(t.TempDir(), "report")
	// The path has a body, which the cases on flow control need.
	run := harness.Run(t, "h2spec", "--host", host, "--port", port, "--path", "/version", "--strict", "--timeout=1",
		fmt.Sprint("--tls=", server.TLS != nil), "--insecure", "--junit-report", report)
	for deadline := time.Now().Add(5 * harness.Patience); !run.Exited() && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	text, err := os.ReadFile(report)
	if err != nil {
		t.Fatalf("%v:\n%s%s", err, &run.Stdout, &run.Stderr)
	}

	results, counts := map[string]h2specResult{}, map[string]int{}
	for _, match := range reportedCase.FindAllStringSubmatch(string(text), -1) {
		section, result := match[1], h2specResult{fails, html.UnescapeString(match[2]), match[3]}
		// h2spec does not know a TCP reset for a close. Which of them it gets is a matter of timing.
		wasReset := strings.Contains(result.detail, "Connection closed\n") && strings.Contains(result.detail, "reset by peer")
		if result.detail == "" || wasReset {
			result.verdict = passes
		} else if strings.HasPrefix(result.detail, "<skipped") {
			result.verdict = skipped
		}
		counts[section]++
		results[fmt.Sprint(section, "/", counts[section])] = result
	}
	return results
}

func TestH2specDiffersFromEtcdOnlyAsExplained(t *testing.T) {
	if testing.Short() {
		t.Skip("waits out many timeouts")
	}
	for over, start := range map[string]func(testing.TB, harness.Program, ...string) *harness.Server{
		"plain": harness.Start, "TLS": startTLS,
	} {
		t.Run(over, func(t *testing.T) {
			t.Parallel()
			// One case opens more streams than this, and reads nothing until it has.
			const limit = "--max-concurrent-streams=100"
			server := start(t, harness.Skiffd, limit)
			skiff, etcd := runH2spec(t, server), runH2spec(t, start(t, harness.Etcd, limit))
			server.Stop()
			harness.Equal(t, "the counts of cases", []int{len(skiff), len(etcd)}, []int{146, 146})

			explained := map[string]verdict{}
			for _, d := range differences {
				if strings.Contains(d.over, over) {
					for name := range strings.FieldsSeq(d.cases) {
						explained[name] = d.skiff
					}
				}
			}
			for _, name := range slices.Sorted(maps.Keys(skiff)) {
				ours, theirs := skiff[name], etcd[name]
				want, isListed := explained[name]
				if !isListed {
					want = theirs.verdict
				}
				if ours.verdict != want && want != varies {
					t.Errorf("%s (%s) %s on Skiff and %s on etcd\nSkiff: %s\netcd: %s",
						name, ours.title, ours.verdict, theirs.verdict, ours.detail, theirs.detail)
				}
			}
		})
	}
}

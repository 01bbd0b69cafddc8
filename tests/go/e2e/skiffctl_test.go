package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"skiff/tests/harness"
)

func skiffctl(t *testing.T, args ...string) *harness.Process {
	t.Helper()
	return harness.Run(t, "skiffctl", args...)
}

// absentSocket is an endpoint that nothing listens on.
func absentSocket(t *testing.T) string { return "unix://" + filepath.Join(t.TempDir(), "s") }

func TestSkiffctlNamesMistakes(t *testing.T) {
	t.Parallel()
	endpoint := absentSocket(t)
	for line, cause := range map[string]string{
		"":                                 "acquire",
		"borrow":                           "borrow",
		"renew n":                          "INSTANCE is required",
		"renew n i extra":                  "extra",
		"renew n \xff":                     "not UTF-8",
		"renew n i --version 1.5":          "--version",
		"evict n i --version 1":            "--version",
		"release n i --watermark=-1":       "--watermark",
		"acquire n i --safe-guard 1s":      "--bits is required",
		"acquire n i --bits 4":             "--safe-guard is required",
		"acquire n i --bits 4294967297":    "from 1 to 31",
		"acquire n i --safe-guard 30":      "such as 30s",
		"acquire n i --safe-guard 0s":      "such as 30s",
		"list --command-timeout soon":      "--command-timeout",
		"list -w \x1b[2J":                  `"\x1b[2J"`,
		"list " + strings.Repeat("n", 256): "255 bytes",
	} {
		run := skiffctl(t, append([]string{"--endpoints", endpoint, "machine-id"}, strings.Fields(line)...)...)
		run.Fail(cause)
		equal(t, "the exit code of "+line, run.Wait(), 2)
	}
}

func TestSkiffctlRefusesBadEndpoints(t *testing.T) {
	t.Parallel()
	for endpoint, cause := range map[string]string{
		"":                                   "needs a port",
		"127.0.0.1":                          "needs a port",
		"127.0.0.1:0":                        "needs a port",
		"127.0.0.1:65536":                    "needs a port",
		":1":                                 "needs a host",
		"user@127.0.0.1:1":                   "needs a host",
		"http://127.0.0.1:1/v3":              "path",
		"ftp://127.0.0.1:1":                  "http://",
		"127.0.0.1:1,":                       "needs a port",
		"unix://":                            "no path",
		"unix://" + strings.Repeat("x", 200): "too long",
	} {
		skiffctl(t, "--endpoints", endpoint).Fail("--endpoints", cause)
	}
}

func TestSkiffctlNamesAServerThatIsAbsentOrSilent(t *testing.T) {
	t.Parallel()
	absent := absentSocket(t)
	run := skiffctl(t, "machine-id", "list", "--endpoints", absent, "--command-timeout", "500ms")
	run.Fail(absent + " is unavailable")
	equal(t, "the exit code", run.Wait(), 1)

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	address := silent.Addr().String()
	skiffctl(t, "machine-id", "list", "--endpoints", address, "--command-timeout", "50ms").Fail("no answer from " + address)
}

func TestSkiffctlNamesAServerWithoutMachineIDs(t *testing.T) {
	t.Parallel()
	// Not t.TempDir(), whose name is too long for a socket on some systems.
	dir, err := os.MkdirTemp("", "skiff")
	check(t, err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "a?b#%41")
	listener, err := net.Listen("unix", path)
	check(t, err)
	server := grpc.NewServer()
	defer server.Stop()
	go server.Serve(listener)
	skiffctl(t, "machine-id", "list", "--endpoints", "unix://"+path).Fail("does not serve machine ids")
}

func TestSkiffctlTakesGlobalFlagsAnywhere(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	// Names that are also commands stay names.
	words := []string{"machine-id", "acquire", "list", "renew", "--bits=1", "--safe-guard=1h"}
	for i := range len(words) + 1 {
		line := strings.Join(words[:i], " ") + " -w=json --endpoints " + s.URL + " " + strings.Join(words[i:], " ")
		equal(t, line, record(t, skiffctl(t, strings.Fields(line)...)).Instance, "renew")
	}
}

func TestSkiffctlListsEveryNamespace(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	equal(t, "an empty list", s.Skiffctl("machine-id", "list", "-w", "json").Succeed(), "[]\n")

	const odd = `é "a"/\`
	s.Skiffctl("machine-id", "acquire", "a", odd, "--bits=1", "--safe-guard=1h").Succeed()
	s.Skiffctl("machine-id", "acquire", "b", "db-0", "--bits=1", "--safe-guard=1h", "--stable").Succeed()
	s.Skiffctl("machine-id", "release", "b", "db-0").Succeed()

	contains(t, s.Skiffctl("machine-id", "list").Succeed(),
		"NAMESPACE  ID  INSTANCE  STATE  ",
		"\na          0   "+odd+"   held  ",
		"\nb          0   db-0      released,stable  ")
	all := decode[[]machineRecord](t, s.Skiffctl("machine-id", "list", "-w", "json"))
	if len(all) != 2 || all[0].Instance != odd {
		t.Errorf("listed %v", all)
	}
}

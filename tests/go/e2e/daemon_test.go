package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// skiffd starts the daemon in dir, on a free port unless flags name another.
func skiffd(t *testing.T, dir string, flags ...string) *harness.Process {
	t.Helper()
	flags = append([]string{"--listen-client-urls", "http://127.0.0.1:0"}, flags...)
	cmd := exec.Command(harness.Built(t, "skiffd"), flags...)
	cmd.Dir = dir
	return harness.Spawn(t, cmd)
}

func failsInOneLine(t *testing.T, run *harness.Process, causes ...string) {
	t.Helper()
	run.Fail(causes...)
	if said := run.Stdout.String() + run.Stderr.String(); strings.Count(said, "\n") != 1 {
		t.Errorf("expected one line, got:\n%s", said)
	}
}

func TestStopsCleanlyWithStreamsOpen(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			server := harness.Start(t, harness.Skiffd)
			client, ctx := server.Client(), harness.Context(t)
			var watches []clientv3.WatchChan
			for range 5 {
				watches = append(watches, watch(t, server.Client(), "key"))
			}
			renewals, err := client.KeepAlive(ctx, grant(t, client, 60))
			check(t, err)
			<-renewals

			server.Signal(signal)
			server.Succeed()

			server.Restart()
			revision := put(t, client, "key", "after the restart")
			for _, resumed := range watches {
				equal(t, "the revision seen", nextEvents(t, resumed)[0].Kv.ModRevision, revision)
			}
		})
	}
}

func TestStopsCleanlyWithAWatcherThatDoesNotRead(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	stream, err := etcdserverpb.NewWatchClient(server.Client().ActiveConnection()).Watch(t.Context())
	check(t, err)
	check(t, stream.Send(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{
		CreateRequest: &etcdserverpb.WatchCreateRequest{Key: []byte("big")},
	}}))
	_, err = stream.Recv()
	check(t, err)

	// More than the client's flow-control window can grow to.
	writer := server.Client()
	for range 24 {
		put(t, writer, "big", strings.Repeat("x", 1<<20))
	}
	server.Stop()
}

func TestPortInUse(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.Skiffd)
	failsInOneLine(t, skiffd(t, t.TempDir(), "--listen-client-urls", first.URL),
		strings.TrimPrefix(first.URL, "http://"), "in use")
	put(t, first.Client(), "still", "serving")
}

func TestDirectoryInUse(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.Skiffd)
	failsInOneLine(t, skiffd(t, t.TempDir(), "--data-dir", first.DataDir), first.DataDir, "in use")
	put(t, first.Client(), "still", "serving")
}

func TestDefaultsFollowTheNameAndThePort(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run := skiffd(t, dir, "-name=first", "-name", "second", "-cache-size", "8MiB", "--admission-timeout=1.5s")
	run.Await(" with data in second.skiff")
	_, err := os.Stat(filepath.Join(dir, "second.skiff"))
	check(t, err)

	url := regexp.MustCompile(`http://127\.0\.0\.1:[1-9]\d*`).FindString(run.Stderr.String())
	if url == "" {
		t.Fatalf("the ready line has no port: %s", &run.Stderr)
	}
	members := harness.Spawn(t, exec.Command("etcdctl", "--endpoints", url, "member", "list"))
	contains(t, members.Succeed(), "second", url)
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--help", "-h"} {
		contains(t, skiffd(t, t.TempDir(), flag).Succeed(), "--data-dir PATH", "(default http://localhost:2379)")
	}
	if version := skiffd(t, t.TempDir(), "--version").Succeed(); !regexp.MustCompile(`^skiffd \d+\.\d+\.\d+\n`).MatchString(version) {
		t.Errorf("--version printed %q", version)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flags []string
		cause string
	}{
		{[]string{"--nonsense"}, "unknown flag --nonsense"},
		{[]string{"--two\nlines"}, `--two\x0alines`},
		{[]string{"stray"}, `unexpected argument "stray"`},
		{[]string{"--name"}, "--name needs a value"},
		{[]string{"--version=maybe"}, "true or false"},
		{[]string{"--admission-reads=0"}, "from 1 to 1000000"},
		{[]string{"--admission-writes=12x"}, "for --admission-writes"},
		{[]string{"--admission-scans-queue", "1025"}, "from 0 to 1024"},
		{[]string{"--admission-timeout=5"}, "such as 250ms"},
		{[]string{"--admission-timeout=-1s"}, "from 0 to 1m"},
		{[]string{"--admission-timeout=inf"}, "from 0 to 1m"},
		{[]string{"--cache-size=99999999999GiB"}, "for --cache-size"},
		{[]string{"--listen-client-urls=,"}, "for --listen-client-urls"},
		{[]string{"--listen-client-urls=ftp://127.0.0.1:0"}, "ftp://127.0.0.1:0"},
	} {
		t.Run(fmt.Sprint(c.flags), func(t *testing.T) {
			failsInOneLine(t, skiffd(t, t.TempDir(), c.flags...), c.cause)
		})
	}
}

package snapshot

import (
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"skiff/tests/harness"
)

func withInput(t *testing.T, input io.Reader, args ...string) *harness.Process {
	cmd := exec.Command(harness.Built(t, "skiffctl"), args...)
	cmd.Stdin = input
	return harness.Spawn(t, cmd)
}

func TestSnapshotsGoThroughPipes(t *testing.T) {
	t.Parallel()
	for _, program := range []harness.Program{harness.Skiffd, harness.Etcd} {
		server := harness.Start(t, program)
		fill(t, server, 0, 2000)
		backup := server.Skiffctl("snapshot", "save", "-").Succeed()
		harness.Contains(t, withInput(t, strings.NewReader(backup), "snapshot", "status", "-", "-w=json").Succeed(), `"totalKey":2000`)

		parent := t.TempDir()
		pipeIn := func(input io.Reader) *harness.Process {
			return withInput(t, input, "snapshot", "restore", "-", "--data-dir", parent)
		}
		pipeIn(strings.NewReader("")).Fail("standard input", "is empty")
		pipeIn(strings.NewReader(backup[:len(backup)/2])).Fail("truncated")
		pipeIn(rand.NewChaCha8([32]byte{})).Fail("not a snapshot")
		harness.Contains(t, pipeIn(strings.NewReader(backup)).Succeed(), "restored 2000 keys")
	}
}

func TestSavingKeepsALink(t *testing.T) {
	t.Parallel()
	server, directory := harness.Start(t, harness.Skiffd), t.TempDir()
	link, loop := filepath.Join(directory, "latest.db"), filepath.Join(directory, "loop")
	check(t, os.Mkdir(filepath.Join(directory, "volume"), 0o700))
	check(t, os.Symlink("volume/backup.db", link))
	// The first time, the link points to nothing.
	for _, key := range []string{"first-key", "second-key"} {
		server.Skiffctl("put", key, "1").Succeed()
		server.Skiffctl("snapshot", "save", link).Succeed()
		try(t)(os.Readlink(link))
		if !strings.Contains(string(read(t, filepath.Join(directory, "volume/backup.db"))), key) {
			t.Errorf("the link's target lacks %s", key)
		}
	}
	check(t, os.Symlink("loop", loop))
	server.Skiffctl("snapshot", "save", loop).Fail("symbolic links")
}

func TestAStoppedStoreIsSaved(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd, "--bcrypt-cost=4")
	populate(t, server)
	want, file := describe(t, server), filepath.Join(t.TempDir(), "backup.db")
	export := func(directory string) *harness.Process {
		return harness.Run(t, "skiffctl", "snapshot", "save", file, "--data-dir", directory)
	}
	export(server.DataDir).Fail("in use")
	export(t.TempDir()).Fail("no store")
	server.Kill()
	warnsOf(t, export(server.DataDir))
	same(t, "etcd", describe(t, intoEtcd(t, file)), want)

	first := newDirectory(t)
	check(t, os.CopyFS(first, os.DirFS("../release/testdata/format-1")))
	export(first).Succeed()
	status, err := snapshot.NewV3(zap.NewNop()).Status(file)
	check(t, err)
	harness.Equal(t, "the revision of the first release's store", status.Revision, 13)
}

func TestRestoreTakesEtcdutlsFlags(t *testing.T) {
	t.Parallel()
	file := save(t, harness.Start(t, harness.Skiffd))
	const urls, cluster = "https://127.0.0.1:2381,http://127.0.0.1:2380", "db=http://127.0.0.1:2380,db=https://127.0.0.1:2381"
	theirs := newDirectory(t)
	check(t, snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{SnapshotPath: file, OutputDataDir: theirs,
		Name: "db", PeerURLs: strings.Split(urls, ","), InitialCluster: cluster, InitialClusterToken: "second-life"}))

	cmd := exec.Command(harness.Built(t, "skiffctl"), "snapshot", "restore", file, "--name=db", "--initial-cluster", cluster,
		"--initial-advertise-peer-urls", urls, "--initial-cluster-token=second-life", "--skip-hash-check=true",
		"--wal-dir=wal", "--initial-memory-map-size=1000000")
	cmd.Dir = t.TempDir()
	warnsOf(t, harness.Spawn(t, cmd), "--wal-dir has no effect", "--initial-memory-map-size has no effect")

	identity := func(program harness.Program, directory string) []any {
		list, err := harness.Start(t, program, "--data-dir", directory).Client().MemberList(harness.Context(t))
		check(t, err)
		return []any{list.Header.ClusterId, list.Header.MemberId, list.Members[0].PeerURLs}
	}
	harness.Equal(t, "the member", identity(harness.Skiffd, filepath.Join(cmd.Dir, "db.etcd")), identity(harness.Etcd, theirs))

	for flags, cause := range map[string]string{
		"--name=a --initial-cluster=a=http://a:1,b=http://b:1":                          "names 2 members",
		"--name=a --initial-cluster=b=http://b:1":                                       "no member whose --name is a",
		"--initial-cluster=default=http://a:1 --initial-advertise-peer-urls=http://a:2": "has http://a:2",
		"--initial-advertise-peer-urls=a:1":                                             "--initial-advertise-peer-urls",
	} {
		restore(t, file, newDirectory(t), strings.Fields(flags)...).Fail(cause)
	}

	altered := read(t, file)
	altered[len(altered)-1] ^= 1
	restore(t, write(t, altered), newDirectory(t)).Fail("altered")
	warnsOf(t, restore(t, write(t, altered), newDirectory(t), "--skip-hash-check"), "altered")
}

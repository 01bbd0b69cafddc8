package logging

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"skiff/tests/harness"
)

func TestScriptsForEtcdFindTheirLines(t *testing.T) {
	t.Parallel()
	for _, program := range []harness.Program{harness.Etcd, harness.Skiffd} {
		// The second is what Testcontainers for Node waits for.
		for _, ready := range []string{`"msg":"ready to serve client requests"`, `"status":"SERVING"`, "serving client traffic insecurely"} {
			t.Run(program.Name, func(t *testing.T) {
				t.Parallel()
				server := harness.Start(t, harness.Program{Name: program.Name, Ready: ready, Peers: program.Peers})
				harness.Put(t, server.Client(), "key", "value")
				for _, l := range linesWith(t, server.Stderr.String(), nil) {
					if l["level"] == nil || l["ts"] == nil || l["caller"] == nil || l["msg"] == nil {
						t.Errorf("a key is missing from %v", l)
					}
				}
			})
		}
	}
}

func TestAStartSaysHowTheLastRunEnded(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	await(t, server, line{"revision": 1, "last_stop": "none"})
	harness.Put(t, server.Client(), "key", "value")
	server.Stop()
	server.Restart()
	await(t, server, line{"revision": 2, "last_stop": "clean"})

	server.Kill()
	server.Restart()
	await(t, server, line{"level": "warn", "msg": "the last stop was not clean"})
	await(t, server, line{"revision": 2, "last_stop": "unclean"})

	// The first release left no word of it.
	server.Stop()
	check(t, os.RemoveAll(server.DataDir))
	check(t, os.CopyFS(server.DataDir, os.DirFS("../release/testdata/format-1")))
	server.Restart()
	await(t, server, line{"revision": 13, "last_stop": "unknown"})
}

func TestHangUpReopensLogFiles(t *testing.T) {
	t.Parallel()
	const reopening = "reopening logs and certificates on SIGHUP"
	for _, rotation := range []string{"--enable-log-rotation=false", "--enable-log-rotation=true"} {
		path := filepath.Join(t.TempDir(), "skiff.log")
		server := harness.Start(t, harness.Skiffd, "--log-outputs="+path+",stderr", rotation)
		count := func(path, message string) int {
			text, err := os.ReadFile(path)
			check(t, err)
			return len(linesWith(t, string(text), line{"msg": message}))
		}

		// While the name cannot be opened, the old file is kept.
		check(t, os.Rename(path, path+".old"))
		check(t, os.Mkdir(path, 0o700))
		server.Signal(syscall.SIGHUP)
		server.Await(reopening)
		harness.Equal(t, "the complaints", count(path+".old", "cannot reopen a log file"), 1)

		check(t, os.Remove(path))
		server.Signal(syscall.SIGHUP)
		harness.Eventually(t, "the second reload", func() bool { return strings.Count(server.Stderr.String(), reopening) == 2 })
		harness.Put(t, server.Client(), "still", "serving")
		server.Stop()
		harness.Equal(t, "the lines in the new file", []int{count(path, reopening), count(path, "stopped")}, []int{1, 1})
		harness.Equal(t, "the stops in the old file", count(path+".old", "stopped"), 0)
	}
}

func TestHangUpDuringAStartWaits(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, syscall.Mkfifo(filepath.Join(dir, "etcd.yml"), 0o600))
	run := skiffd(t, dir, "--config-file=etcd.yml")
	// This returns once the daemon is reading its settings, which is the first thing that it does.
	settings, err := os.OpenFile(filepath.Join(dir, "etcd.yml"), os.O_WRONLY, 0)
	check(t, err)
	run.Signal(syscall.SIGHUP)
	_, err = settings.WriteString("listen-client-urls: http://127.0.0.1:0\n")
	check(t, err)
	check(t, settings.Close())
	run.Await("on SIGHUP")

	run.Signal(syscall.SIGTERM)
	run.Await("stopping on SIGTERM")
	run.Signal(syscall.SIGHUP)
	run.Succeed()
}

func TestOnlyHopelessSettingsExitWith2(t *testing.T) {
	t.Parallel()
	const tls = "--listen-client-urls=https://127.0.0.1:0 "
	for flags, code := range map[string]int{
		"--initial-cluster-state=existing --data-dir=volume/data": 1,
		"--config-file=volume/etcd.yml":                           1,
		"--log-outputs=file/skiff.log":                            1,
		"--auth-token=jwt,sign-method=HS256,priv-key=volume/key":  1,
		tls + "--cert-file=volume/cert --key-file=volume/key":     1,
		tls + "--cert-file=file --key-file=file":                  1,

		"--nonsense":                      2,
		"--log-outputs=.":                 2,
		"--auth-token=jwt,sign-method=no": 2,
		"--discovery-srv=skiff.test":      2,
		tls:                               2,
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
		run := skiffd(t, dir, strings.Fields("--listen-client-urls=http://127.0.0.1:0 "+flags)...)
		harness.Equal(t, "the exit code with "+flags, run.Wait(), code)
	}

	unit, err := os.ReadFile(filepath.Join(harness.Root(), "packaging/skiffd.service"))
	check(t, err)
	harness.Contains(t, string(unit), "\nRestartPreventExitStatus=2\n", "\nExecReload=kill -HUP $MAINPID\n")
}

package packaging

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"skiff/tests/harness"
	"skiff/tests/kubernetes"
)

func TestEveryPackageHasItsChecksum(t *testing.T) {
	cmd := exec.Command("sha256sum", "--check", "SHA256SUMS")
	cmd.Dir = filepath.Dir(made(t, "%s"))
	harness.Contains(t, harness.Spawn(t, cmd).Succeed(), "linux-amd64.tar.gz: OK", "linux-arm64.tar.gz: OK",
		"image-amd64.tar: OK", "image-arm64.tar: OK", runtime.GOARCH+".deb: OK")
}

func TestTheArchiveHasTheLicencesOfWhatIsLinked(t *testing.T) {
	forEachArchitecture(t, func(t *testing.T, architecture string) {
		folder := unpackArchive(t, architecture)
		for file, words := range map[string]string{
			"LICENSE":                           "Apache License",
			"licences/README.txt":               "Debian: librocksdb-dev ",
			"licences/librocksdb-dev.txt":       "Facebook",
			"licences/libc6-dev.txt":            "Lesser General Public",
			"licences/libssl-dev.txt":           "OpenSSL",
			"licences/nlohmann-json3-dev.txt":   "Lohmann",
			"licences/libxxhash0.txt":           "Yann Collet",
			"licences/grpc-notice.txt":          "gRPC authors",
			"licences/curl.txt":                 "Stenberg",
			"licences/npm-preact.txt":           "MIT",
			"licences/npm-bufbuildprotobuf.txt": "Redistributions in binary form",
			"licences/common-licenses/LGPL-2.1": "Version 2.1",
		} {
			harness.Contains(t, readFile(t, filepath.Join(folder, file)), words)
		}
	})
}

func TestAnEmptyRootServesEtcdctlTheConsoleAndKubernetes(t *testing.T) {
	forEachArchitecture(t, func(t *testing.T, architecture string) {
		r := emptyRoot(t, architecture)
		server := r.serve("/skiffd")

		lease := strings.Fields(run(t, "etcdctl", "lease", "grant", "1"))[1]
		run(t, "etcdctl", "put", "--lease", lease, "brief", "b")
		run(t, "etcdctl", "put", "greeting", "hello")
		watch := harness.Spawn(t, exec.Command("etcdctl", "watch", "--rev", "1", "brief"))
		watch.Await("PUT\nbrief\nb\nDELETE\nbrief\n")

		harness.Contains(t, harness.Fetch(t, "GET", defaultURL+"/console/", "").Body, "console.js")
		harness.Contains(t, harness.Fetch(t, "GET", defaultURL+"/console/console.js", "").Body, "Skiff-Console")
		harness.Contains(t, harness.Fetch(t, "POST", defaultURL+"/console/api/kv/range",
			`{"key": "Z3JlZXRpbmc="}`, "Skiff-Console", "1").Body, "aGVsbG8=")
		harness.Contains(t, harness.Fetch(t, "GET", defaultURL+"/metrics", "").Body, "etcd_server_has_leader 1")

		api := kubernetes.StartAPIServer(t, defaultURL)
		api.Open("POST", "/api/v1/namespaces", map[string]any{"metadata": map[string]string{"name": "harbour"}}, http.StatusCreated)
		if log := server.Stderr.String(); strings.Contains(log, `"level":"error"`) {
			t.Error(log)
		}

		server.Kill()
		server = r.serve("/skiffd")
		api.AwaitStatus("/api/v1/namespaces/harbour", http.StatusOK)
		harness.Contains(t, r.start("/skiffctl", "get", "--prefix", "--keys-only", "/registry/namespaces/").Succeed(), "harbour")
		harness.Equal(t, "the value", run(t, "etcdctl", "get", "greeting"), "greeting\nhello\n")
		stop(server)
	})
}

// These need random numbers, temporary files and the library of password hashes.
func TestAnEmptyRootHasTLSAuthSnapshotsAndBackups(t *testing.T) {
	forEachArchitecture(t, func(t *testing.T, architecture string) {
		r := emptyRoot(t, architecture)
		const url = "https://127.0.0.1:2379"
		authority := harness.NewAuthority(t)
		issued := authority.Issue("server")
		for name, source := range map[string]string{"ca.pem": authority.CertFile, "cert.pem": issued.CertFile, "key.pem": issued.KeyFile} {
			r.write(name, readFile(t, source))
		}
		flags := strings.Fields("/skiffd --cert-file /cert.pem --key-file /key.pem --listen-client-urls " + url)
		ctl := func(words string) string {
			return r.start(append([]string{"/skiffctl", "--endpoints", url, "--cacert", "/ca.pem",
				"--command-timeout", "1m"}, strings.Fields(words)...)...).Succeed()
		}
		server := r.serve(append(flags, "--backup-to", "/archive")...)
		for _, words := range []string{"put a b", "user add root:sesame", "role add root", "user grant-role root root",
			"auth enable", "--user root:sesame snapshot save /saved.db"} {
			ctl(words)
		}
		stop(server)

		r.start("/skiffctl", "snapshot", "restore", "/saved.db", "--data-dir", "/from-snapshot").Succeed()
		for _, source := range []string{"--data-dir /from-snapshot", "--data-dir /new --backup-to /archive --restore-if-empty"} {
			server = r.serve(append(flags, strings.Fields(source)...)...)
			harness.Equal(t, source, ctl("--user root:sesame get a"), "a\nb\n")
			stop(server)
		}
	})
}

func TestAStoreMovesBetweenArchitectures(t *testing.T) {
	roots := []*root{emptyRoot(t, "amd64"), emptyRoot(t, "arm64")}
	want := ""
	for turn := range 4 {
		r, next := roots[turn%2], roots[1-turn%2]
		server := r.serve("/skiffd")
		// Bytes past 127 would sort differently if the sign of a char mattered.
		key := string([]byte{'k', byte(126 + turn)})
		r.start("/skiffctl", "put", key, fmt.Sprint(turn)).Succeed()
		want += fmt.Sprintf("%s\n%d\n", key, turn)
		harness.Equal(t, "the keys", r.start("/skiffctl", "get", "--prefix", "k").Succeed(), want)
		server.Kill()
		r.start("/skiffctl", "verify", "--data-dir", "/default.skiff").Succeed()
		run(t, "mv", filepath.Join(r.path, "default.skiff"), next.path)
	}
}

// A Raspberry Pi 5 has pages of 16 KiB, and some servers have 64 KiB.
func TestArmProgramsRunWithLargePages(t *testing.T) {
	r := emptyRoot(t, "arm64")
	if r.emulator == nil {
		t.Skip("only an emulator can change the size of a page")
	}
	for _, size := range []string{"16384", "65536"} {
		r.emulator = []string{"/qemu", "-p", size}
		server := r.serve("/skiffd")
		r.start("/skiffctl", "put", "a", size).Succeed()
		stop(server)
	}
}

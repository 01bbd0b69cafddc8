// Package release tests the two promises that each release makes: the data that it stored opens
// whole in every later one, and programs written against it keep working.
//
// What these tests expect of a release is frozen. When one fails, mend the product.
package release

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"skiff/tests/harness"
)

var (
	check    = harness.Check
	contains = harness.Contains
)

// forEach runs a test on every release's fixture of the given name.
func forEach(t *testing.T, name string, test func(t *testing.T, path string)) {
	paths, err := filepath.Glob(filepath.Join("testdata", "*", name))
	if len(paths) == 0 {
		t.Fatalf("no release has %s: %v", name, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimPrefix(path, "testdata/"), func(t *testing.T) {
			t.Parallel()
			test(t, path)
		})
	}
}

func readLines(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

// includes requires got to have every line of want.
func includes(t *testing.T, what string, got, want []string) {
	t.Helper()
	has := map[string]bool{}
	for _, line := range got {
		has[line] = true
	}
	for _, line := range want {
		if !has[line] {
			t.Errorf("%s: %s", what, line)
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func logIn(t *testing.T, server *harness.Server, user, password string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.URL}, Username: user, Password: password, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// asRoot runs skiffctl, which must succeed, with the words of line.
func asRoot(t *testing.T, server *harness.Server, line string) string {
	t.Helper()
	return server.Skiffctl(strings.Fields(line + " --user root:sesame --command-timeout " + harness.Patience.String())...).Succeed()
}

type machineRecord struct {
	Namespace     string
	Instance      string
	Stable        bool
	MachineID     int64 `json:"machine_id"`
	Watermark     int64
	RenewedAt     int64 `json:"renewed_at"`
	ReservedUntil int64 `json:"reserved_until"`
	ReleasedAt    int64 `json:"released_at"`
	Version       int64
}

func acquire(t *testing.T, server *harness.Server, instance, safeGuard string) machineRecord {
	t.Helper()
	return decode[machineRecord](t, asRoot(t, server, "machine-id acquire orders "+instance+" --bits 4 -w json --safe-guard "+safeGuard))
}

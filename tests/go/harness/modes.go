package harness

import (
	"os"
	"testing"
)

// Subject is the server for the tests that hold of etcd too. SKIFF_TEST_ETCD=1 runs them on etcd,
// which checks the tests themselves.
func Subject() Program {
	if os.Getenv("SKIFF_TEST_ETCD") != "" {
		return Etcd
	}
	return Skiffd
}

// BetterThanEtcd marks a test of a promise that etcd does not make.
func BetterThanEtcd(t testing.TB) {
	if Subject() == Etcd {
		t.Skip("etcd does not promise this")
	}
}

// Scaled is brief under -short.
func Scaled[T any](brief, long T) T {
	if testing.Short() {
		return brief
	}
	return long
}

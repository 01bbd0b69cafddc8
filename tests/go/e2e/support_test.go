// Package e2e tests the real skiffd from outside, through the clients that its users run.
package e2e

import (
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

var (
	check          = harness.Check
	contains       = harness.Contains
	failsWith      = harness.FailsWith
	put            = harness.Put
	grant          = harness.Grant
	watch          = harness.Watch
	nextEvents     = harness.NextEvents
	subject        = harness.Subject
	betterThanEtcd = harness.BetterThanEtcd
	secureURL      = harness.SecureURL
	socketPath     = harness.SocketPath
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	harness.Equal(t, what, got, want)
}

// contents returns the keys under prefix with their values.
func contents(t testing.TB, client *clientv3.Client, prefix string) map[string]string {
	t.Helper()
	reply, err := client.Get(harness.Context(t), prefix, clientv3.WithPrefix())
	check(t, err)
	values := map[string]string{}
	for _, kv := range reply.Kvs {
		values[string(kv.Key)] = string(kv.Value)
	}
	return values
}

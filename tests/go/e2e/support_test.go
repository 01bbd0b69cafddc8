// Package e2e tests the real skiffd from outside, through the clients that its users run.
package e2e

import (
	"reflect"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

var check = harness.Check

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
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

func put(t testing.TB, client *clientv3.Client, key, value string, options ...clientv3.OpOption) (revision int64) {
	t.Helper()
	reply, err := client.Put(harness.Context(t), key, value, options...)
	check(t, err)
	return reply.Header.Revision
}

func grant(t testing.TB, client *clientv3.Client, seconds int64) clientv3.LeaseID {
	t.Helper()
	reply, err := client.Grant(harness.Context(t), seconds)
	check(t, err)
	return reply.ID
}

// watch returns once the server has confirmed a watch on prefix.
func watch(t testing.TB, client *clientv3.Client, prefix string) clientv3.WatchChan {
	t.Helper()
	replies := client.Watch(harness.Context(t), prefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	if first := <-replies; !first.Created {
		t.Fatalf("the watch was not created: %v", first.Err())
	}
	return replies
}

// nextEvents returns the events of the watch's next reply.
func nextEvents(t testing.TB, replies clientv3.WatchChan) []*clientv3.Event {
	t.Helper()
	reply := <-replies
	if len(reply.Events) == 0 {
		t.Fatalf("the watch gave no events: %v", reply.Err())
	}
	return reply.Events
}

package harness

import (
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Put must succeed.
func Put(t testing.TB, client *clientv3.Client, key, value string, options ...clientv3.OpOption) (revision int64) {
	t.Helper()
	reply, err := client.Put(Context(t), key, value, options...)
	Check(t, err)
	return reply.Header.Revision
}

// Grant must succeed.
func Grant(t testing.TB, client *clientv3.Client, seconds int64) clientv3.LeaseID {
	t.Helper()
	reply, err := client.Grant(Context(t), seconds)
	Check(t, err)
	return reply.ID
}

// Watch returns once the server has confirmed a watch on prefix.
func Watch(t testing.TB, client *clientv3.Client, prefix string) clientv3.WatchChan {
	t.Helper()
	replies := client.Watch(Context(t), prefix, clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	if first := <-replies; !first.Created {
		t.Fatalf("the watch was not created: %v", first.Err())
	}
	return replies
}

// NextEvents returns the events of the watch's next reply.
func NextEvents(t testing.TB, replies clientv3.WatchChan) []*clientv3.Event {
	t.Helper()
	reply := <-replies
	if len(reply.Events) == 0 {
		t.Fatalf("the watch gave no events: %v", reply.Err())
	}
	return reply.Events
}

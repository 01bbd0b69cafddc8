package release

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// describe lists all that a client can read of a store, apart from what changes as it runs. Each
// line starts with its kind. The fixtures hold these lines, so their form cannot change.
func describe(t *testing.T, server *harness.Server) (lines []string) {
	t.Helper()
	root, ctx := logIn(t, server, "root", "sesame"), harness.Context(t)
	defer root.Close()
	add := func(format string, values ...any) { lines = append(lines, fmt.Sprintf(format, values...)) }

	all, err := root.Get(ctx, "", clientv3.WithPrefix())
	check(t, err)
	newest := all.Header.Revision
	floor := (<-root.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(1))).CompactRevision
	add("member %x of cluster %x", all.Header.MemberId, all.Header.ClusterId)
	add("revision %d, compacted to %d", newest, floor)
	for _, kv := range all.Kvs {
		add("key %s", describeKey(kv))
	}

	for revision := floor; revision <= newest; revision++ {
		past, err := root.Get(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(revision))
		check(t, err)
		digest := sha256.New()
		for _, kv := range past.Kvs {
			fmt.Fprintln(digest, describeKey(kv))
		}
		add("past %d: %d keys, digest %.8x", revision, past.Count, digest.Sum(nil))
	}
	replies := root.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(floor), clientv3.WithPrevKV())
	for seen := floor; seen < newest; {
		for _, event := range harness.NextEvents(t, replies) {
			seen = event.Kv.ModRevision
			add("event %s %s, was %s", event.Type, describeKey(event.Kv), describeKey(event.PrevKv))
		}
	}

	leases, err := root.Leases(ctx)
	check(t, err)
	slices.SortFunc(leases.Leases, func(a, b clientv3.LeaseStatus) int { return int(a.ID - b.ID) })
	for _, each := range leases.Leases {
		lease, err := root.TimeToLive(ctx, each.ID, clientv3.WithAttachedKeys())
		check(t, err)
		slices.SortFunc(lease.Keys, slices.Compare)
		add("lease %d of %d seconds, keys %q", lease.ID, lease.GrantedTTL, lease.Keys)
	}

	auth, err := root.AuthStatus(ctx)
	check(t, err)
	add("auth %t, revision %d", auth.Enabled, auth.AuthRevision)
	users, err := root.UserList(ctx)
	check(t, err)
	for _, name := range users.Users {
		user, err := root.UserGet(ctx, name)
		check(t, err)
		add("user %s, roles %q", name, user.Roles)
	}
	roles, err := root.RoleList(ctx)
	check(t, err)
	for _, name := range roles.Roles {
		role, err := root.RoleGet(ctx, name)
		check(t, err)
		add("role %s", name)
		for _, permission := range role.Perm {
			add("role %s may %s %q to %q", name, permission.PermType, permission.Key, permission.RangeEnd)
		}
	}

	alarms, err := root.AlarmList(ctx)
	check(t, err)
	for _, alarm := range alarms.Alarms {
		add("alarm %s", alarm.Alarm)
	}
	for _, record := range decode[[]machineRecord](t, asRoot(t, server, "machine-id list -w json")) {
		add("machine-id %+v", record)
	}
	return lines
}

func describeKey(kv *mvccpb.KeyValue) string {
	if kv == nil {
		return "absent"
	}
	value := fmt.Sprintf("%q", kv.Value)
	if len(kv.Value) > 32 {
		value = fmt.Sprintf("(%d bytes, digest %.8x)", len(kv.Value), sha256.Sum256(kv.Value))
	}
	return fmt.Sprintf("%q=%s version %d, %d to %d, lease %d", kv.Key, value, kv.Version, kv.CreateRevision, kv.ModRevision, kv.Lease)
}

// without leaves out the lines of some kinds.
func without(lines []string, kinds ...string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		return slices.Contains(kinds, strings.Fields(line)[0])
	})
}

// holds requires the server to match a description, but for the lines of some kinds.
func holds(t *testing.T, server *harness.Server, want []string, butFor ...string) {
	t.Helper()
	got, want := without(describe(t, server), butFor...), without(want, butFor...)
	if !slices.Equal(got, want) {
		includes(t, "lost", got, want)
		includes(t, "gained", want, got)
		t.Fatal("the store differs from its description")
	}
}

package auth

import (
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"skiff/tests/harness"
)

func TestWhereATokenMayBeSent(t *testing.T) {
	t.Parallel()
	p := secured(t)
	for _, s := range p.sides() {
		if token := s.tokens["owner"]; !regexp.MustCompile(`^[a-zA-Z]{16}\.\d+$`).MatchString(token) {
			t.Errorf("%s's token is %q", s.name, token)
		}
	}
	for _, c := range []struct {
		headers []string
		want    string
	}{
		{[]string{"token", "TOKEN"}, ok},
		{[]string{"token", "Bearer TOKEN"}, ok},
		{[]string{"authorization", "TOKEN"}, ok},
		{[]string{"authorization", "Bearer TOKEN"}, ok},
		{[]string{"authorization", "bearer TOKEN"}, invalidToken},
		{[]string{"token", "TOKEN", "authorization", "junk"}, ok},
		{[]string{"token", "junk", "authorization", "TOKEN"}, invalidToken},
		{[]string{"token", "TOKEN", "token", "junk"}, ok},
		{[]string{"token", "junk", "token", "TOKEN"}, invalidToken},
		{[]string{"token", ""}, invalidToken},
		{[]string{"token", "xTOKEN"}, invalidToken},
		{[]string{"password", "TOKEN"}, noIdentity},
	} {
		ask := func(s *side) answer {
			var headers []string
			for _, text := range c.headers {
				headers = append(headers, strings.ReplaceAll(text, "TOKEN", s.tokens["owner"]))
			}
			return s.open(harness.Context(t), metadata.Pairs(headers...), etcdRPC(pb.KV_Range_FullMethodName)).
				send(&pb.RangeRequest{Key: key}).next()
		}
		if got := p.agree(strings.Join(c.headers, " "), ask(p.etcd), ask(p.skiff)); !got.is(c.want) {
			t.Errorf("%q: got %s, want %q", c.headers, got, c.want)
		}
	}
}

func TestWhatEndsASimpleToken(t *testing.T) {
	t.Parallel()
	p := secured(t)

	p.revoke("owner", under("app/", authpb.Permission_READWRITE))
	p.get(denied, "owner", "app/key")
	p.grant("owner", under("app/", authpb.Permission_READ))
	p.get(ok, "owner", "app/key")

	for _, s := range p.sides() {
		s.tokens["earlier"] = s.tokens["owner"]
	}
	p.mustLogin("owner")
	p.get(ok, "earlier", "app/key")
	p.expect(ok, "root", pb.Auth_UserChangePassword_FullMethodName, &pb.AuthUserChangePasswordRequest{Name: "owner", Password: "new"})
	p.get(invalidToken, "owner", "app/key")
	p.get(invalidToken, "earlier", "app/key")
	if before, after := p.login("owner", passwordOf("owner")), p.login("owner", "new"); !before.is(loginFailed) || !after.is(ok) {
		t.Errorf("the old password gave %s, and the new %s", before, after)
	}

	p.expect(ok, "root", pb.Auth_UserDelete_FullMethodName, &pb.AuthUserDeleteRequest{Name: "reader"})
	p.expect(ok, "root", pb.Auth_UserAdd_FullMethodName, &pb.AuthUserAddRequest{Name: "reader", Password: "another's"})
	p.get(invalidToken, "reader", "app/key")

	p.expect(ok, "root", pb.Auth_AuthDisable_FullMethodName, &pb.AuthDisableRequest{})
	p.get(ok, badToken, "app/key")
	p.expect(ok, nobody, pb.Auth_AuthEnable_FullMethodName, &pb.AuthEnableRequest{})
	p.get(invalidToken, "root", "app/key")
}

func TestSimpleTokenLastsFromItsLastUse(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for tokens to expire")
	}
	t.Parallel()
	p := secured(t, "--auth-token-ttl=3")
	for end := time.Now().Add(6 * time.Second); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		p.get(ok, "owner", "app/key")
	}
	p.get(invalidToken, "reader", "app/key")
}

func TestAuthSurvivesARestart(t *testing.T) {
	t.Parallel()
	p := secured(t)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		name := signal.String()
		p.addUser(name, under(name, authpb.Permission_WRITE), &authpb.Permission{Key: []byte{0xff}, RangeEnd: []byte{0}})
		p.expect(ok, "root", pb.Auth_UserAdd_FullMethodName, &pb.AuthUserAddRequest{
			Name: "no password " + name, Options: &authpb.UserAddOptions{NoPassword: true},
		})
		p.expect(ok, "root", pb.Auth_UserDelete_FullMethodName, &pb.AuthUserDeleteRequest{Name: spareUser(p, int64(signal))})
		p.expect(ok, "root", pb.Auth_RoleDelete_FullMethodName, &pb.AuthRoleDeleteRequest{Role: named("spare", int64(signal))})
		revision := p.authRevision()

		p.restart(signal)
		if after := p.authRevision(); after != revision {
			t.Errorf("the auth revision went from %d to %d", revision, after)
		}
		p.get(noIdentity, nobody, name)
		p.mustLogin("root", name)
		p.put(ok, name, name, 0)
		p.get(denied, name, name)
		p.get(ok, name, "\xff\xff")
		if got := p.login("no password "+name, ""); !got.is("no password user") {
			t.Errorf("logging in gave %s", got)
		}
		p.expect(ok, "root", pb.Auth_UserList_FullMethodName, &pb.AuthUserListRequest{})
		p.expect(ok, "root", pb.Auth_RoleList_FullMethodName, &pb.AuthRoleListRequest{})
		p.expect(ok, "root", pb.Auth_RoleGet_FullMethodName, &pb.AuthRoleGetRequest{Role: name})
	}

	p.expect(ok, "root", pb.Auth_AuthDisable_FullMethodName, &pb.AuthDisableRequest{})
	p.restart(syscall.SIGKILL)
	p.put(ok, nobody, "app/key", 0)
	p.authRevision()
}

// Patroni finds out whether to log in, and when to do so again, from these statuses.
func TestStaleTokenOverTheGateway(t *testing.T) {
	t.Parallel()
	p := start(t)
	login, read := p.over("/v3/auth/authenticate"), p.over("/v3/kv/range")
	if got := login.login("root", "any"); !got.is(notEnabled) || got.httpStatus != http.StatusBadRequest || got.code != codes.FailedPrecondition {
		t.Errorf("logging in with auth off gave %s", got)
	}
	p.enable()
	login.mustLogin("owner")
	read.get(ok, "owner", "app/key")

	p.restart(syscall.SIGTERM)
	got := read.ask("owner", pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: key})
	if !got.is(invalidToken) || got.httpStatus != http.StatusUnauthorized || got.code != codes.Unauthenticated {
		t.Errorf("the old token gave %s", got)
	}
	login.mustLogin("owner")
	read.get(ok, "owner", "app/key")
}

func TestClientsWithAPassword(t *testing.T) {
	t.Parallel()
	p := secured(t)
	server := p.skiff.server
	client := must(clientv3.New(clientv3.Config{
		Endpoints: []string{server.URL}, Username: "owner", Password: passwordOf("owner"), Logger: zap.NewNop(),
	}))
	defer client.Close()
	ctx := harness.Context(t)
	must(client.Put(ctx, "app/key", "before"))
	log := server.Stderr.String()

	server.Stop()
	server.Restart()
	if got := must(client.Get(ctx, "app/key")); string(got.Kvs[0].Value) != "before" {
		t.Errorf("after a restart, the client read %v", got.Kvs)
	}
	server.Etcdctl("--user", "owner:"+passwordOf("owner"), "put", "app/key", "after").Succeed()
	server.Etcdctl("--user", "reader:"+passwordOf("reader"), "put", "app/key", "no").Fail(denied)
	server.Etcdctl("--user", "reader:a wrong secret", "get", "app/key").Fail(loginFailed)

	log += server.Stderr.String()
	for _, secret := range []string{"secret", p.skiff.tokens["root"]} {
		if strings.Contains(log, secret) {
			t.Errorf("the log shows %q", secret)
		}
	}
}

package auth

import (
	"net/http"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"skiff/tests/harness"
)

// differ requires each side's own answer, for a difference that docs/compatibility.md lists.
func (p *pair) differ(etcd, skiff, who, method string, request proto.Message) {
	p.t.Helper()
	for s, want := range map[*side]string{p.etcd: etcd, p.skiff: skiff} {
		if got := p.askOne(s, who, etcdRPC(method), request); !got.is(want) {
			p.t.Errorf("%s %s %s\n%s gave %s, want %q", who, method, show(request), s.name, got, want)
		}
	}
}

// etcd looks only at the first grant that starts at the key, and otherwise keeps the old type too.
func TestGrantingAgainAlwaysReplaces(t *testing.T) {
	t.Parallel()
	p := secured(t)
	p.grant("outsider", &authpb.Permission{Key: []byte("app/")})
	p.grant("outsider", under("app/", authpb.Permission_READWRITE))
	p.grant("outsider", under("app/", authpb.Permission_READ))
	p.differ(ok, denied, "outsider", pb.KV_Put_FullMethodName, &pb.PutRequest{Key: key})
}

func TestAPasswordHasNoZeroByte(t *testing.T) {
	t.Parallel()
	p := secured(t)
	login := func(password string) proto.Message { return &pb.AuthenticateRequest{Name: "owner", Password: password} }
	secret := passwordOf("owner")
	p.expect(loginFailed, nobody, pb.Auth_Authenticate_FullMethodName, login(secret+"\x00"))
	p.differ(ok, loginFailed, nobody, pb.Auth_Authenticate_FullMethodName, login(secret+"\x00"+secret))
	p.differ(ok, "zero byte", "root", pb.Auth_UserAdd_FullMethodName, &pb.AuthUserAddRequest{Name: "ann", Password: "a\x00b"})
}

// Such a token, as from before a backup was restored, would outlive changes of password.
func TestAJWTFromALaterRevisionIsStale(t *testing.T) {
	t.Parallel()
	s := newSigner(t, "HS256")
	p := secured(t, "--auth-token="+s.setting())
	claims := p.claimsOf("owner")
	claims["revision"] = p.authRevision() + 1
	p.hold("owner", s.sign(claims))
	p.get(oldRevision, "owner", "app/key")
	p.differ(ok, oldRevision, "owner", pb.KV_Put_FullMethodName, &pb.PutRequest{Key: key})
}

// etcd's gateway calls in with the server's certificate, and is known only by an Accept header.
func TestTheGatewayNeverActsAsTheServer(t *testing.T) {
	t.Parallel()
	p, _ := securedByTLS(t, "--client-cert-auth")
	p.addUser("server", under("app/", authpb.Permission_READ))
	for s, want := range map[*side]int{p.etcd: http.StatusOK, p.skiff: http.StatusBadRequest} {
		response := must(s.http.Do(must(http.NewRequestWithContext(harness.Context(t), http.MethodPost,
			s.server.URL+"/v3/kv/range", strings.NewReader(`{"key": "YXBwL2tleQ=="}`)))))
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s gave %s, want %d", s.name, response.Status, want)
		}
	}
}

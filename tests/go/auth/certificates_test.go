package auth

import (
	"net/http"
	"slices"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	lock "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"google.golang.org/protobuf/proto"

	"skiff/tests/harness"
)

// securedByTLS is secured with mutual TLS. Its second result reconnects with a new certificate.
func securedByTLS(t *testing.T, flags ...string) (p *pair, show func(commonName string)) {
	authority := harness.NewAuthority(t)
	flags = slices.Concat(flags, authority.Issue("server").ServerFlags(), []string{"--trusted-ca-file", authority.CertFile})
	config := authority.ClientConfig(authority.Issue(""))
	p = startWith(t, config, func(program harness.Program, common ...string) *harness.Server {
		return harness.StartTLS(t, program, config, slices.Concat(common, flags)...)
	}).enable()
	p.mustLogin(users...)
	return p, func(commonName string) {
		p.tls = authority.ClientConfig(authority.Issue(commonName))
		p.connect()
	}
}

func TestACommonNameIsAUser(t *testing.T) {
	t.Parallel()
	p, show := securedByTLS(t, "--client-cert-auth")
	userList := &pb.AuthUserListRequest{}

	show("owner")
	p.put(ok, nobody, "app/key", 0)
	p.put(denied, nobody, "other/key", 0)
	p.expect(ok, nobody, pb.Watch_Watch_FullMethodName, watchOf("app/key", ""))
	p.expect(denied, nobody, pb.Watch_Watch_FullMethodName, watchOf("other/key", ""))
	p.expect(ok, nobody, lock.Lock_Lock_FullMethodName, &lock.LockRequest{Name: []byte("app/lock"), Lease: p.lease(1)})
	p.expect(denied, nobody, pb.Auth_UserList_FullMethodName, userList)
	// A token comes first, even a bad one.
	p.put(denied, "reader", "app/key", 0)
	p.put(invalidToken, badToken, "app/key", 0)
	p.revoke("owner", under("app/", authpb.Permission_READWRITE))
	p.put(denied, nobody, "app/key", 0)

	show("root")
	p.expect(ok, nobody, pb.Auth_UserList_FullMethodName, userList)
	p.expect(ok, nobody, pb.Auth_UserAdd_FullMethodName, &pb.AuthUserAddRequest{Name: "Zoë", Options: &authpb.UserAddOptions{NoPassword: true}})
	p.expect(ok, nobody, pb.Auth_UserGrantRole_FullMethodName, &pb.AuthUserGrantRoleRequest{User: "Zoë", Role: "reader"})
	show("Zoë")
	p.get(ok, nobody, "app/key")

	for _, name := range []string{"ghost", "Root", ""} {
		show(name)
		p.get(denied, nobody, "app/key")
		for method, request := range map[string]proto.Message{
			pb.Auth_UserList_FullMethodName:      userList,
			pb.Cluster_MemberList_FullMethodName: &pb.MemberListRequest{},
			pb.Maintenance_Status_FullMethodName: &pb.StatusRequest{},
			pb.Maintenance_Hash_FullMethodName:   &pb.HashRequest{},
			pb.Lease_LeaseGrant_FullMethodName:   &pb.LeaseGrantRequest{ID: int64(len(name)) + 2, TTL: longTTL},
		} {
			p.ask(nobody, method, request)
		}
	}
}

func TestTheGatewayTakesNoCommonName(t *testing.T) {
	t.Parallel()
	p, show := securedByTLS(t, "--client-cert-auth")
	gateway := p.over("/v3/kv/range")
	gateway.get(noIdentity, nobody, "app/key")
	gateway.get(ok, "reader", "app/key")

	show("root")
	for _, who := range []string{nobody, "reader"} {
		got := gateway.ask(who, pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: key})
		if got.httpStatus != http.StatusBadRequest || !got.is("CommonName") {
			t.Errorf("%s got %s", who, got)
		}
	}
}

func TestACommonNameIsNobodyUnlessAskedFor(t *testing.T) {
	t.Parallel()
	p, show := securedByTLS(t)
	show("root")
	for _, p := range []*pair{p, p.over("/v3/kv/range")} {
		p.get(noIdentity, nobody, "app/key")
		p.get(ok, "reader", "app/key")
	}
}

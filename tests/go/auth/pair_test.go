// Package auth holds Skiff's users, roles and tokens against etcd's.
package auth

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"skiff/tests/harness"
)

// What a refusal says. The lock and election services, and watches, wrap these in other words.
const (
	ok           = ""
	noIdentity   = "user name is empty"
	invalidToken = "invalid auth token"
	oldRevision  = "revision of auth store is old"
	denied       = "permission denied"
	loginFailed  = "authentication failed, invalid user ID or password"
	notEnabled   = "authentication is not enabled"
)

// These two callers have no user. Any other is the name of a token in side.tokens.
const (
	nobody   = "nobody"
	badToken = "bad-token"
)

// side is one of the two servers.
type side struct {
	name   string
	server *harness.Server
	conn   *grpc.ClientConn
	http   *http.Client
	tokens map[string]string
}

func (s *side) headers(who string) metadata.MD {
	if token, has := s.tokens[who]; has {
		return metadata.Pairs("token", token)
	}
	return nil
}

// dial connects afresh. The configuration is nil for plain text.
func (s *side) dial(t *testing.T, config *tls.Config) {
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	_, address, _ := strings.Cut(s.server.URL, "://")
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(security), grpc.WithDisableRetry())
	if err != nil {
		t.Fatal(err)
	}
	s.conn, s.http = conn, &http.Client{Transport: &http.Transport{TLSClientConfig: config.Clone()}}
	t.Cleanup(s.hangUp)
}

func (s *side) hangUp() {
	s.conn.Close()
	s.http.CloseIdleConnections()
}

// pair is etcd and Skiff, fed the same requests.
type pair struct {
	t           *testing.T
	etcd, skiff *side
	route       string // If set, ask() goes through the gateway.
	tls         *tls.Config
}

func (p *pair) sides() []*side { return []*side{p.etcd, p.skiff} }

// in returns the pair for use in a subtest.
func (p pair) in(t *testing.T) *pair { p.t = t; return &p }

// over returns the pair as seen through one route of the gateway.
func (p pair) over(route string) *pair { p.route = route; return &p }

func start(t *testing.T, flags ...string) *pair {
	return startWith(t, nil, func(program harness.Program, common ...string) *harness.Server {
		return harness.Start(t, program, slices.Concat(common, flags)...)
	})
}

func startWith(t *testing.T, config *tls.Config, run func(harness.Program, ...string) *harness.Server) *pair {
	flags := []string{"--bcrypt-cost=4", "--unsafe-no-fsync", "--advertise-client-urls=http://member.invalid:2379"}
	// etcd would log every request that it refuses. Silenced, it does not say when it is ready.
	quietEtcd := harness.Etcd
	quietEtcd.Ready = ""
	p := &pair{
		t:     t,
		tls:   config,
		etcd:  &side{name: "etcd", server: run(quietEtcd, append(flags, "--log-level=panic")...)},
		skiff: &side{name: "Skiff", server: run(harness.Skiffd, flags...)},
	}
	for _, s := range p.sides() {
		s.tokens = map[string]string{badToken: "abcdefghijklmnop.1"}
	}
	p.connect()
	return p
}

func (p *pair) connect() {
	for _, s := range p.sides() {
		harness.Eventually(p.t, s.name+" to serve", func() bool {
			s.dial(p.t, p.tls)
			if p.askOne(s, nobody, etcdRPC(pb.Auth_AuthStatus_FullMethodName), &pb.AuthStatusRequest{}).code == codes.OK {
				return true
			}
			s.hangUp()
			return false
		})
	}
}

func (p *pair) restart(signal syscall.Signal) {
	for _, s := range p.sides() {
		s.hangUp()
		s.server.Signal(signal)
		s.server.Wait()
		s.server.Restart()
	}
	p.connect()
}

func (p *pair) askOne(s *side, who string, method rpc, request proto.Message) answer {
	ctx, cancel := context.WithTimeout(p.t.Context(), harness.Patience)
	defer cancel()
	if p.route != "" {
		return s.post(ctx, p.route, s.tokens[who], method, request)
	}
	return s.open(ctx, s.headers(who), method).send(request).next()
}

// ask requires the same answer from both sides, and returns it.
func (p *pair) ask(who, method string, request proto.Message) answer {
	p.t.Helper()
	return p.agree(who+" "+method+p.route+" "+show(request),
		p.askOne(p.etcd, who, etcdRPC(method), request), p.askOne(p.skiff, who, etcdRPC(method), request))
}

func (p *pair) agree(what string, etcd, skiff answer) answer {
	p.t.Helper()
	normalise(etcd.reply)
	normalise(skiff.reply)
	if !etcd.equal(skiff) {
		p.t.Fatalf("%s\netcd:  %s\nSkiff: %s", what, etcd, skiff)
	}
	return skiff
}

// expect is ask, and also requires a refusal that says want, or else ok.
func (p *pair) expect(want, who, method string, request proto.Message) proto.Message {
	p.t.Helper()
	got := p.ask(who, method, request)
	if !got.is(want) {
		p.t.Fatalf("%s %s%s %s\ngot %s, want %q", who, method, p.route, show(request), got, want)
	}
	return got.reply
}

// refusal is why the request was not carried out, if it was not.
func (a answer) refusal() string {
	if watch, is := a.reply.(*pb.WatchResponse); is {
		return watch.CancelReason
	}
	return a.message
}

func (a answer) is(want string) bool {
	if want == ok {
		return a.code == codes.OK && a.refusal() == ""
	}
	return strings.Contains(a.refusal(), want)
}

// normalise erases what may differ between the two sides. All else must be equal.
func normalise(reply proto.Message) {
	switch reply := reply.(type) {
	case *pb.AuthenticateResponse:
		if reply.Token != "" {
			reply.Token = "a token"
		}
	case *pb.LeaseTimeToLiveResponse:
		reply.TTL = min(reply.TTL, 1)
		slices.SortFunc(reply.Keys, bytes.Compare)
	case *pb.LeaseLeasesResponse:
		slices.SortFunc(reply.Leases, func(a, b *pb.LeaseStatus) int { return cmp.Compare(a.ID, b.ID) })
	case *pb.AuthRoleGetResponse:
		// Beyond 12 grants, etcd's order for those of one key is arbitrary.
		if len(reply.Perm) > 12 {
			slices.SortFunc(reply.Perm, func(a, b *authpb.Permission) int {
				return cmp.Or(bytes.Compare(a.Key, b.Key), bytes.Compare(a.RangeEnd, b.RangeEnd))
			})
		}
	case *pb.StatusResponse:
		reply.DbSize, reply.DbSizeInUse, reply.DbSizeQuota, reply.RaftIndex, reply.RaftAppliedIndex = 0, 0, 0, 0, 0
	case *pb.HashResponse:
		reply.Hash = 0
	}
}

// login keeps each side's token under the user's name, if there is one to be had.
func (p *pair) login(user, password string) answer {
	p.t.Helper()
	request := &pb.AuthenticateRequest{Name: user, Password: password}
	var answers []answer
	for _, s := range p.sides() {
		got := p.askOne(s, nobody, etcdRPC(pb.Auth_Authenticate_FullMethodName), request)
		if reply, is := got.reply.(*pb.AuthenticateResponse); is {
			s.tokens[user] = reply.Token
		}
		answers = append(answers, got)
	}
	return p.agree("logging in with "+show(request), answers[0], answers[1])
}

func passwordOf(user string) string { return user + "'s secret" }

func (p *pair) mustLogin(users ...string) {
	p.t.Helper()
	for _, user := range users {
		if got := p.login(user, passwordOf(user)); !got.is(ok) {
			p.t.Fatalf("%s cannot log in: %s", user, got)
		}
	}
}

// hold gives both sides the same token to send for who.
func (p *pair) hold(who, token string) { p.etcd.tokens[who], p.skiff.tokens[who] = token, token }

func under(prefix string, kind authpb.Permission_Type) *authpb.Permission {
	return &authpb.Permission{PermType: kind, Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix))}
}

// addUser adds a user, and a role of the same name that it holds.
func (p *pair) addUser(name string, permissions ...*authpb.Permission) {
	p.t.Helper()
	p.expect(ok, "root", pb.Auth_UserAdd_FullMethodName, &pb.AuthUserAddRequest{Name: name, Password: passwordOf(name)})
	p.expect(ok, "root", pb.Auth_RoleAdd_FullMethodName, &pb.AuthRoleAddRequest{Name: name})
	p.expect(ok, "root", pb.Auth_UserGrantRole_FullMethodName, &pb.AuthUserGrantRoleRequest{User: name, Role: name})
	for _, permission := range permissions {
		p.grant(name, permission)
	}
}

func (p *pair) grant(role string, permission *authpb.Permission) {
	p.t.Helper()
	p.expect(ok, "root", pb.Auth_RoleGrantPermission_FullMethodName,
		&pb.AuthRoleGrantPermissionRequest{Name: role, Perm: permission})
}

func (p *pair) revoke(role string, permission *authpb.Permission) {
	p.t.Helper()
	p.expect(ok, "root", pb.Auth_RoleRevokePermission_FullMethodName,
		&pb.AuthRoleRevokePermissionRequest{Role: role, Key: permission.Key, RangeEnd: permission.RangeEnd})
}

var users = []string{"root", "owner", "reader", "writer", "outsider"}

// enable adds the users, and turns auth on. Three have rights under app/, and the outsider elsewhere.
func (p *pair) enable() *pair {
	p.t.Helper()
	p.addUser("root")
	p.addUser("owner", under("app/", authpb.Permission_READWRITE))
	p.addUser("reader", under("app/", authpb.Permission_READ))
	p.addUser("writer", under("app/", authpb.Permission_WRITE))
	p.addUser("outsider", under("other/", authpb.Permission_READWRITE))
	p.expect(ok, nobody, pb.Auth_AuthEnable_FullMethodName, &pb.AuthEnableRequest{})
	return p
}

// secured starts a pair on which auth is on, and every user has logged in.
func secured(t *testing.T, flags ...string) *pair {
	p := start(t, flags...).enable()
	p.mustLogin(users...)
	return p
}

func (p *pair) get(want, who, key string) {
	p.t.Helper()
	p.expect(want, who, pb.KV_Range_FullMethodName, &pb.RangeRequest{Key: []byte(key)})
}

// put returns the revision, or 0.
func (p *pair) put(want, who, key string, lease int64) int64 {
	p.t.Helper()
	reply, _ := p.expect(want, who, pb.KV_Put_FullMethodName,
		&pb.PutRequest{Key: []byte(key), Value: []byte("v"), Lease: lease}).(*pb.PutResponse)
	return reply.GetHeader().GetRevision()
}

const longTTL = 3600

// lease has root grant a lease, and attach keys to it.
func (p *pair) lease(id int64, keys ...string) int64 {
	p.t.Helper()
	p.expect(ok, "root", pb.Lease_LeaseGrant_FullMethodName, &pb.LeaseGrantRequest{ID: id, TTL: longTTL})
	for _, key := range keys {
		p.put(ok, "root", key, id)
	}
	return id
}

// streams is one call on each side.
type streams struct {
	p           *pair
	etcd, skiff *stream
}

func (p *pair) open(who, method string) streams {
	ctx := harness.Context(p.t)
	return streams{p, p.etcd.open(ctx, p.etcd.headers(who), etcdRPC(method)), p.skiff.open(ctx, p.skiff.headers(who), etcdRPC(method))}
}

func (s streams) send(request proto.Message) streams {
	s.etcd.send(request)
	s.skiff.send(request)
	return s
}

func (s streams) expect(want string) proto.Message {
	s.p.t.Helper()
	got := s.p.agree(s.etcd.rpc.path(), s.etcd.next(), s.skiff.next())
	if !got.is(want) {
		s.p.t.Fatalf("%s: got %s, want %q", s.etcd.rpc.path(), got, want)
	}
	return got.reply
}

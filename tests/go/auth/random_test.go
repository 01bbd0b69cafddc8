package auth

import (
	"bytes"
	"encoding/base64"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/crypto/bcrypt"
	"google.golang.org/protobuf/proto"
)

var (
	seed  = flag.Uint64("seed", 1, "of the random requests")
	steps = flag.Int("steps", 2500, "how many random requests to make with each kind of token")
)

// A walk makes random requests from a few names and keys, so that they often meet.
type walk struct {
	*pair
	*rand.Rand
	passwords map[string]string // The last that each user was given.
	seen      map[string]int    // Refusals.
}

func pick[T any](w *walk, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *walk) chance(percent int) bool { return w.IntN(100) < percent }

func (w *walk) user() string { return pick(w, "root", "ann", "ann", "ann", "bob", "bob", "Zoë/2", "") }
func (w *walk) role() string {
	return pick(w, "root", "dev", "dev", "dev", "ops", "ops", "ops", "Zoë/2", "")
}
func (w *walk) key() []byte {
	return []byte(pick(w, "a", "a", "a\x00", "b", "b", "b\x00", "bb", "c", "d", "\x00", "\xff"))
}

func (w *walk) keys() (key, end []byte) {
	switch n := w.IntN(100); {
	case n < 3:
		return nil, w.key()
	case n < 40:
		return w.key(), nil
	}
	return w.key(), w.key()
}

// orderedKeys is for data. Who may use a backward range depends, in etcd, on the shape of a tree.
func (w *walk) orderedKeys() (key, end []byte) {
	key, end = w.keys()
	if len(end) > 0 && string(end) != "\x00" && bytes.Compare(key, end) > 0 {
		return end, key
	}
	return key, end
}

// bcrypt looks at 72 bytes.
func (w *walk) password() string {
	long := strings.Repeat("x", 72)
	return pick(w, "one", "one", "two", "two", "two", "pässword", "", long, long[1:], long+"y")
}

func (w *walk) op(depth int) *pb.RequestOp {
	switch n := w.IntN(10); {
	case n < 3:
		return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: w.rangeRequest()}}
	case n < 6:
		return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: w.putRequest()}}
	case n < 8 || depth > 1:
		return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: w.deleteRequest()}}
	}
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: w.txnRequest(depth + 1)}}
}

func (w *walk) leaseID() int64 { return w.Int64N(3) + 1 }

func (w *walk) rangeRequest() *pb.RangeRequest {
	key, end := w.orderedKeys()
	return &pb.RangeRequest{Key: key, RangeEnd: end, Serializable: w.chance(50)}
}

func (w *walk) putRequest() *pb.PutRequest {
	return &pb.PutRequest{Key: w.key(), Lease: pick(w, 0, w.leaseID()), PrevKv: w.chance(25)}
}

func (w *walk) deleteRequest() *pb.DeleteRangeRequest {
	key, end := w.orderedKeys()
	return &pb.DeleteRangeRequest{Key: key, RangeEnd: end, PrevKv: w.chance(25)}
}

func (w *walk) txnRequest(depth int) *pb.TxnRequest {
	txn := &pb.TxnRequest{}
	if w.chance(50) {
		key, end := w.orderedKeys()
		txn.Compare = []*pb.Compare{{Key: key, RangeEnd: end}}
	}
	for _, branch := range []*[]*pb.RequestOp{&txn.Success, &txn.Failure} {
		if w.chance(60) {
			*branch = append(*branch, w.op(depth))
		}
	}
	return txn
}

func (w *walk) dataRequest() (string, proto.Message) {
	switch w.IntN(14) {
	case 0, 1, 2:
		return pb.KV_Range_FullMethodName, w.rangeRequest()
	case 3, 4:
		return pb.KV_Put_FullMethodName, w.putRequest()
	case 5:
		return pb.KV_DeleteRange_FullMethodName, w.deleteRequest()
	case 6, 7:
		return pb.KV_Txn_FullMethodName, w.txnRequest(0)
	case 8:
		key, end := w.orderedKeys()
		return pb.Watch_Watch_FullMethodName, watchOf(string(key), string(end))
	case 9:
		return pb.Lease_LeaseGrant_FullMethodName, &pb.LeaseGrantRequest{ID: w.leaseID(), TTL: longTTL}
	case 10:
		return pb.Lease_LeaseKeepAlive_FullMethodName, &pb.LeaseKeepAliveRequest{ID: w.leaseID()}
	case 11:
		return pb.Lease_LeaseTimeToLive_FullMethodName, &pb.LeaseTimeToLiveRequest{ID: w.leaseID(), Keys: w.chance(70)}
	case 12:
		return pb.Lease_LeaseLeases_FullMethodName, &pb.LeaseLeasesRequest{}
	}
	return pb.Lease_LeaseRevoke_FullMethodName, &pb.LeaseRevokeRequest{ID: w.leaseID()}
}

// authRequest also returns the password that the request would set, if any. Root always gets one
// that works, or the walk would be locked out.
func (w *walk) authRequest() (method string, request proto.Message, password string) {
	user, password := w.user(), w.password()
	if user == "root" {
		password = pick(w, "one", "two")
	}
	key, end := w.keys()
	switch n := w.IntN(100); {
	case n < 10:
		add := &pb.AuthUserAddRequest{Name: user, Password: password, HashedPassword: pick(w, "", "", "ignored")}
		if w.chance(30) {
			add.Options = &authpb.UserAddOptions{NoPassword: user != "root" && w.chance(50)}
		}
		return pb.Auth_UserAdd_FullMethodName, add, password
	case n < 15:
		change := &pb.AuthUserChangePasswordRequest{Name: user, Password: password}
		if hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost); err == nil && w.chance(40) {
			change.Password, change.HashedPassword = "", base64.StdEncoding.EncodeToString(hash)
		} else if user != "root" && w.chance(30) {
			change.HashedPassword = pick(w, "not base64", "bm90IGEgaGFzaA==")
			change.Password = pick(w, "", password)
		}
		return pb.Auth_UserChangePassword_FullMethodName, change, password
	case n < 17:
		return pb.Auth_UserDelete_FullMethodName, &pb.AuthUserDeleteRequest{Name: user}, ""
	case n < 23:
		return pb.Auth_UserGet_FullMethodName, &pb.AuthUserGetRequest{Name: user}, ""
	case n < 25:
		return pb.Auth_UserList_FullMethodName, &pb.AuthUserListRequest{}, ""
	case n < 37:
		role := w.role()
		if user == "root" {
			role = pick(w, role, "root")
		} else if role == "root" {
			role = w.role()
		}
		return pb.Auth_UserGrantRole_FullMethodName, &pb.AuthUserGrantRoleRequest{User: user, Role: role}, ""
	case n < 43:
		return pb.Auth_UserRevokeRole_FullMethodName, &pb.AuthUserRevokeRoleRequest{Name: user, Role: pick(w, "root", w.role())}, ""
	case n < 50:
		return pb.Auth_RoleAdd_FullMethodName, &pb.AuthRoleAddRequest{Name: w.role()}, ""
	case n < 53:
		return pb.Auth_RoleDelete_FullMethodName, &pb.AuthRoleDeleteRequest{Role: w.role()}, ""
	case n < 62:
		return pb.Auth_RoleGet_FullMethodName, &pb.AuthRoleGetRequest{Role: w.role()}, ""
	case n < 64:
		return pb.Auth_RoleList_FullMethodName, &pb.AuthRoleListRequest{}, ""
	case n < 82:
		grant := &pb.AuthRoleGrantPermissionRequest{Name: w.role()}
		if w.chance(95) {
			grant.Perm = &authpb.Permission{Key: key, RangeEnd: end, PermType: pick[authpb.Permission_Type](w, 0, 0, 1, 1, 2, 2, 2, 7)}
		}
		return pb.Auth_RoleGrantPermission_FullMethodName, grant, ""
	case n < 91:
		return pb.Auth_RoleRevokePermission_FullMethodName, &pb.AuthRoleRevokePermissionRequest{Role: w.role(), Key: key, RangeEnd: end}, ""
	case n < 92:
		return pb.Auth_AuthDisable_FullMethodName, &pb.AuthDisableRequest{}, ""
	}
	return pb.Auth_AuthEnable_FullMethodName, &pb.AuthEnableRequest{}, ""
}

// See TestGrantingAgainAlwaysReplaces.
func (w *walk) etcdWouldDuplicate(grant *pb.AuthRoleGrantPermissionRequest) bool {
	w.login("root", w.passwords["root"])
	role, _ := w.askOne(w.etcd, "root", etcdRPC(pb.Auth_RoleGet_FullMethodName), &pb.AuthRoleGetRequest{Role: grant.Name}).
		reply.(*pb.AuthRoleGetResponse)
	sameKey := slices.DeleteFunc(role.GetPerm(), func(p *authpb.Permission) bool { return !bytes.Equal(p.Key, grant.Perm.GetKey()) })
	return slices.IndexFunc(sameKey, func(p *authpb.Permission) bool { return bytes.Equal(p.RangeEnd, grant.Perm.GetRangeEnd()) }) > 0
}

func (w *walk) note(got answer) answer {
	w.seen[got.refusal()]++
	return got
}

func (w *walk) step() {
	var got answer
	who := pick(w, "root", "ann", "ann", "ann", "bob", "bob", "bob", "Zoë/2", nobody, badToken)
	switch n := w.IntN(100); {
	case n < 8:
		w.note(w.login(w.user(), w.password()+pick(w, "", "", "", "\x00more")))
	case n < 55:
		method, request := w.dataRequest()
		got = w.note(w.ask(who, method, request))
	default:
		if w.chance(80) {
			who = "root"
		}
		method, request, password := w.authRequest()
		if grant, is := request.(*pb.AuthRoleGrantPermissionRequest); is && w.etcdWouldDuplicate(grant) {
			return
		}
		// etcd hashes a password before it asks who is calling, and so tells anyone of a bad one.
		if len(password) > 72 {
			who = "root"
			w.login(who, w.passwords[who])
		}
		got = w.note(w.ask(who, method, request))
		if method == pb.Auth_UserAdd_FullMethodName || method == pb.Auth_UserChangePassword_FullMethodName {
			if got.is(ok) {
				w.passwords[request.(interface{ GetName() string }).GetName()] = password
			}
		}
		w.expect(ok, nobody, pb.Auth_AuthStatus_FullMethodName, &pb.AuthStatusRequest{})
	}

	// As a client would, log in again and carry on for a while.
	if (got.is(noIdentity) || got.is(invalidToken) || got.is(oldRevision)) && w.note(w.login(who, w.passwords[who])).is(ok) {
		for range 3 {
			method, request := w.dataRequest()
			w.note(w.ask(who, method, request))
		}
	}
}

func TestRandomRequests(t *testing.T) {
	t.Parallel()
	for i, kind := range []string{"simple", "jwt"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			refusals := []string{
				noIdentity, invalidToken, denied, loginFailed, notEnabled, "role name is empty", "invalid auth management",
				"user name already exists", "user name not found", "role name already exists", "role name not found",
				"role is not granted to the user", "permission is not granted to the role", "permission not given",
			}
			if kind == "jwt" {
				kind, refusals = newSigner(t, "HS256").setting(), append(refusals, oldRevision)
			}
			w := &walk{start(t, "--auth-token="+kind), rand.New(rand.NewPCG(*seed, uint64(i))), map[string]string{}, map[string]int{}}
			step := 0
			defer func() {
				if t.Failed() {
					t.Logf("at step %d; replay with: go test ./auth -run %s -seed %d -steps %d", step, t.Name(), *seed, *steps)
				}
			}()
			for ; step < *steps; step++ {
				w.step()
			}

			seen := slices.Sorted(maps.Keys(w.seen))
			var tally strings.Builder
			for _, refusal := range seen {
				fmt.Fprintf(&tally, "\n%6d %q", w.seen[refusal], refusal)
			}
			t.Log(tally.String())
			for _, refusal := range refusals {
				if !strings.Contains(tally.String(), refusal) {
					t.Errorf("no request was refused with %q", refusal)
				}
			}
		})
	}
}

package auth

import (
	"fmt"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	election "go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	lock "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
)

// A row is one request of one of etcd's RPCs, and who may make it.
type row struct {
	method  string
	allowed []string
	// Has root set the scene for one attempt. No two attempts have the same n.
	request func(p *pair, n int64) proto.Message

	// What etcd tells a caller who is allowed, where a cluster of one cannot do as asked.
	fails string
	// Skiff's code for a caller who is allowed, where docs/compatibility.md lists another answer.
	skiffFails codes.Code
	// A caller who is not allowed is not told why.
	silent bool
	// The replies are files, which differ.
	opaque bool
}

var (
	everyone      = append([]string{nobody, badToken}, users...)
	allButBad     = append([]string{nobody}, users...)
	readers       = []string{"root", "owner", "reader"}
	writers       = []string{"root", "owner", "writer"}
	readerWriters = []string{"root", "owner"}
	admins        = []string{"root"}
)

const memberID = 0x8e9e05c52164694d // With the default peer URL, which nobody dials.

var peerURLs = []string{"http://localhost:2380"}

func just(request proto.Message) func(*pair, int64) proto.Message {
	return func(*pair, int64) proto.Message { return request }
}

func named(prefix string, n int64) string { return fmt.Sprint(prefix, n) }

// elected has root win a new election.
func elected(p *pair, n int64) *election.LeaderKey {
	return p.expect(ok, "root", election.Election_Campaign_FullMethodName, &election.CampaignRequest{
		Name: []byte(named("app/vote", n)), Lease: p.lease(n), Value: []byte("root"),
	}).(*election.CampaignResponse).Leader
}

// spareUser adds a user and its role, and returns their name.
func spareUser(p *pair, n int64) string {
	p.addUser(named("spare", n), under("spare/", authpb.Permission_READ))
	return named("spare", n)
}

var (
	key      = []byte("app/key")
	rangeOp  = &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: key}}}
	putOp    = &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key}}}
	nestedOp = &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: &pb.TxnRequest{Failure: []*pb.RequestOp{putOp}}}}
)

func watchOf(key, end string) *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{
		CreateRequest: &pb.WatchCreateRequest{Key: []byte(key), RangeEnd: []byte(end)},
	}}
}

var rows = []row{
	{method: pb.KV_Range_FullMethodName, allowed: readers, request: just(&pb.RangeRequest{Key: key})},
	{method: pb.KV_Range_FullMethodName, allowed: admins, request: just(&pb.RangeRequest{Key: key, RangeEnd: []byte{0}})},
	{method: pb.KV_RangeStream_FullMethodName, allowed: readers, request: just(&pb.RangeRequest{Key: key})},
	{method: pb.KV_Put_FullMethodName, allowed: writers, request: just(&pb.PutRequest{Key: key})},
	{method: pb.KV_Put_FullMethodName, allowed: readerWriters, request: just(&pb.PutRequest{Key: key, PrevKv: true})},
	{method: pb.KV_DeleteRange_FullMethodName, allowed: writers, request: just(&pb.DeleteRangeRequest{Key: key})},
	{method: pb.KV_DeleteRange_FullMethodName, allowed: readerWriters, request: just(&pb.DeleteRangeRequest{Key: key, PrevKv: true})},
	{method: pb.KV_Txn_FullMethodName, allowed: readers, request: just(&pb.TxnRequest{Compare: []*pb.Compare{{Key: key}}})},
	{method: pb.KV_Txn_FullMethodName, allowed: readerWriters, request: just(&pb.TxnRequest{
		Success: []*pb.RequestOp{rangeOp}, Failure: []*pb.RequestOp{nestedOp},
	})},
	{method: pb.KV_Compact_FullMethodName, allowed: admins, request: func(p *pair, _ int64) proto.Message {
		return &pb.CompactionRequest{Revision: p.put(ok, "root", "app/key", 0), Physical: true}
	}},
	{method: pb.Watch_Watch_FullMethodName, allowed: readers, request: just(watchOf("app/", "app0"))},

	{method: pb.Lease_LeaseGrant_FullMethodName, allowed: users, request: func(_ *pair, n int64) proto.Message {
		return &pb.LeaseGrantRequest{ID: n, TTL: longTTL}
	}},
	{method: pb.Lease_LeaseRevoke_FullMethodName, allowed: writers, request: func(p *pair, n int64) proto.Message {
		return &pb.LeaseRevokeRequest{ID: p.lease(n, "app/leased")}
	}},
	{method: pb.Lease_LeaseKeepAlive_FullMethodName, allowed: writers, request: func(p *pair, n int64) proto.Message {
		return &pb.LeaseKeepAliveRequest{ID: p.lease(n, "app/leased")}
	}},
	{method: pb.Lease_LeaseTimeToLive_FullMethodName, allowed: users, request: func(p *pair, n int64) proto.Message {
		return &pb.LeaseTimeToLiveRequest{ID: p.lease(n, "app/leased")}
	}},
	{method: pb.Lease_LeaseTimeToLive_FullMethodName, allowed: readers, request: func(p *pair, n int64) proto.Message {
		return &pb.LeaseTimeToLiveRequest{ID: p.lease(n, "app/leased"), Keys: true}
	}},
	{method: pb.Lease_LeaseLeases_FullMethodName, allowed: readers, request: func(p *pair, n int64) proto.Message {
		p.lease(n, "app/leased")
		return &pb.LeaseLeasesRequest{}
	}},

	{method: pb.Cluster_MemberList_FullMethodName, allowed: users, request: just(&pb.MemberListRequest{})},
	{method: pb.Cluster_MemberAdd_FullMethodName, allowed: admins, request: just(&pb.MemberAddRequest{PeerURLs: peerURLs}),
		fails: "Peer URLs already exists", skiffFails: codes.FailedPrecondition},
	{method: pb.Cluster_MemberUpdate_FullMethodName, allowed: admins, request: just(&pb.MemberUpdateRequest{ID: memberID, PeerURLs: peerURLs})},
	{method: pb.Cluster_MemberRemove_FullMethodName, allowed: admins, request: just(&pb.MemberRemoveRequest{ID: memberID}),
		fails: "not enough started members"},
	{method: pb.Cluster_MemberPromote_FullMethodName, allowed: admins, request: just(&pb.MemberPromoteRequest{ID: memberID}),
		fails: "can only promote a learner"},

	{method: pb.Maintenance_Status_FullMethodName, allowed: users, request: just(&pb.StatusRequest{})},
	{method: pb.Maintenance_Alarm_FullMethodName, allowed: users, request: just(&pb.AlarmRequest{})},
	{method: pb.Maintenance_Alarm_FullMethodName, allowed: admins, request: just(&pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE})},
	{method: pb.Maintenance_Alarm_FullMethodName, allowed: admins, request: just(&pb.AlarmRequest{
		Action: pb.AlarmRequest_DEACTIVATE, MemberID: memberID, Alarm: pb.AlarmType_NOSPACE,
	})},
	{method: pb.Maintenance_Defragment_FullMethodName, allowed: admins, request: just(&pb.DefragmentRequest{})},
	{method: pb.Maintenance_Hash_FullMethodName, allowed: admins, request: just(&pb.HashRequest{})},
	{method: pb.Maintenance_HashKV_FullMethodName, allowed: admins, request: just(&pb.HashKVRequest{})},
	{method: pb.Maintenance_Snapshot_FullMethodName, allowed: admins, request: just(&pb.SnapshotRequest{}), opaque: true},
	{method: pb.Maintenance_MoveLeader_FullMethodName, allowed: admins, request: just(&pb.MoveLeaderRequest{TargetID: memberID})},
	{method: pb.Maintenance_Downgrade_FullMethodName, allowed: admins, request: just(&pb.DowngradeRequest{Action: pb.DowngradeRequest_CANCEL})},

	{method: lock.Lock_Lock_FullMethodName, allowed: readerWriters, request: func(p *pair, n int64) proto.Message {
		return &lock.LockRequest{Name: []byte(named("app/lock", n)), Lease: p.lease(n)}
	}},
	{method: lock.Lock_Unlock_FullMethodName, allowed: writers, request: func(p *pair, n int64) proto.Message {
		return &lock.UnlockRequest{Key: elected(p, n).Key}
	}},
	{method: election.Election_Campaign_FullMethodName, allowed: readerWriters, request: func(p *pair, n int64) proto.Message {
		return &election.CampaignRequest{Name: []byte(named("app/vote", n)), Lease: p.lease(n)}
	}},
	{method: election.Election_Proclaim_FullMethodName, allowed: readerWriters, request: func(p *pair, n int64) proto.Message {
		return &election.ProclaimRequest{Leader: elected(p, n), Value: []byte("news")}
	}},
	{method: election.Election_Leader_FullMethodName, allowed: readers, request: func(p *pair, n int64) proto.Message {
		return &election.LeaderRequest{Name: elected(p, n).Name}
	}},
	{method: election.Election_Observe_FullMethodName, allowed: readers, silent: true, request: func(p *pair, n int64) proto.Message {
		return &election.LeaderRequest{Name: elected(p, n).Name}
	}},
	{method: election.Election_Resign_FullMethodName, allowed: readerWriters, request: func(p *pair, n int64) proto.Message {
		return &election.ResignRequest{Leader: elected(p, n)}
	}},

	{method: health.Health_Check_FullMethodName, allowed: everyone, request: just(&health.HealthCheckRequest{})},
	{method: health.Health_List_FullMethodName, allowed: everyone, request: just(&health.HealthListRequest{})},
	{method: health.Health_Watch_FullMethodName, allowed: everyone, request: just(&health.HealthCheckRequest{})},

	{method: pb.Auth_Authenticate_FullMethodName, allowed: everyone, request: just(&pb.AuthenticateRequest{Name: "owner", Password: passwordOf("owner")})},
	{method: pb.Auth_AuthStatus_FullMethodName, allowed: allButBad, request: just(&pb.AuthStatusRequest{})},
	{method: pb.Auth_AuthEnable_FullMethodName, allowed: admins, request: just(&pb.AuthEnableRequest{})},
	{method: pb.Auth_AuthDisable_FullMethodName, allowed: admins, request: just(&pb.AuthDisableRequest{})},
	{method: pb.Auth_UserList_FullMethodName, allowed: admins, request: just(&pb.AuthUserListRequest{})},
	{method: pb.Auth_RoleList_FullMethodName, allowed: admins, request: just(&pb.AuthRoleListRequest{})},
	{method: pb.Auth_UserGet_FullMethodName, allowed: []string{"root", "owner"}, request: just(&pb.AuthUserGetRequest{Name: "owner"})},
	{method: pb.Auth_RoleGet_FullMethodName, allowed: []string{"root", "owner"}, request: just(&pb.AuthRoleGetRequest{Role: "owner"})},
	{method: pb.Auth_UserAdd_FullMethodName, allowed: admins, request: func(_ *pair, n int64) proto.Message {
		return &pb.AuthUserAddRequest{Name: named("spare", n), Password: "new"}
	}},
	{method: pb.Auth_UserDelete_FullMethodName, allowed: admins, request: func(p *pair, n int64) proto.Message {
		return &pb.AuthUserDeleteRequest{Name: spareUser(p, n)}
	}},
	{method: pb.Auth_UserChangePassword_FullMethodName, allowed: admins, request: func(p *pair, n int64) proto.Message {
		return &pb.AuthUserChangePasswordRequest{Name: spareUser(p, n), Password: "new"}
	}},
	{method: pb.Auth_UserGrantRole_FullMethodName, allowed: admins, request: func(p *pair, n int64) proto.Message {
		return &pb.AuthUserGrantRoleRequest{User: spareUser(p, n), Role: "root"}
	}},
	{method: pb.Auth_UserRevokeRole_FullMethodName, allowed: admins, request: func(p *pair, n int64) proto.Message {
		return &pb.AuthUserRevokeRoleRequest{Name: spareUser(p, n), Role: named("spare", n)}
	}},
	{method: pb.Auth_RoleAdd_FullMethodName, allowed: admins, request: func(_ *pair, n int64) proto.Message {
		return &pb.AuthRoleAddRequest{Name: named("spare", n)}
	}},
	{method: pb.Auth_RoleDelete_FullMethodName, allowed: admins, request: func(p *pair, n int64) proto.Message {
		return &pb.AuthRoleDeleteRequest{Role: spareUser(p, n)}
	}},
	{method: pb.Auth_RoleGrantPermission_FullMethodName, allowed: admins, request: func(p *pair, n int64) proto.Message {
		return &pb.AuthRoleGrantPermissionRequest{Name: spareUser(p, n), Perm: under("app/", authpb.Permission_READ)}
	}},
	{method: pb.Auth_RoleRevokePermission_FullMethodName, allowed: admins, request: func(p *pair, n int64) proto.Message {
		return &pb.AuthRoleRevokePermissionRequest{Role: spareUser(p, n), Key: []byte("spare/"), RangeEnd: []byte("spare0")}
	}},
}

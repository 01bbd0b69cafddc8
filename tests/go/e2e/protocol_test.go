package e2e

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"skiff/tests/harness"
)

func TestRangeStreamReadsOneRevisionInGrowingPages(t *testing.T) {
	t.Parallel()
	client, ctx := harness.Start(t, harness.Skiffd).Client(), harness.Context(t)
	var last int64
	for i := range 100 {
		last = put(t, client, fmt.Sprintf("k/%03d", i), "v")
	}
	stream, err := pb.NewKVClient(client.ActiveConnection()).RangeStream(ctx,
		&pb.RangeRequest{Key: []byte("k/"), RangeEnd: []byte("k0"), Limit: 75})
	check(t, err)
	var sizes []int
	var final *pb.RangeResponse
	for {
		message, err := stream.Recv()
		if err == io.EOF {
			break
		}
		check(t, err)
		put(t, client, fmt.Sprint("k/later", len(sizes)), "v")
		final = message.RangeResponse
		sizes = append(sizes, len(final.Kvs))
	}
	equal(t, "the pages", sizes, []int{10, 20, 40, 5})
	equal(t, "the count", final.Count, 100)
	equal(t, "more", final.More, true)
	equal(t, "the revision", final.Header.Revision, last)
}

func TestRangeStreamPagesStaySmallWhenValuesGrow(t *testing.T) {
	t.Parallel()
	client, ctx := harness.Start(t, harness.Skiffd).Client(), harness.Context(t)
	for i := range 10 {
		put(t, client, fmt.Sprint("a", i), "")
		put(t, client, fmt.Sprint("b", i), strings.Repeat("v", 1<<20))
	}
	// The bare stub accepts 4 MiB.
	stream, err := pb.NewKVClient(client.ActiveConnection()).RangeStream(ctx,
		&pb.RangeRequest{Key: []byte("a"), RangeEnd: []byte("c")})
	check(t, err)
	keys := 0
	for message, err := stream.Recv(); err != io.EOF; message, err = stream.Recv() {
		check(t, err)
		keys += len(message.RangeResponse.Kvs)
	}
	equal(t, "the count of keys", keys, 20)
}

func TestCallsThatNeedAClusterSayWhyTheyAreRefused(t *testing.T) {
	t.Parallel()
	client, ctx := harness.Start(t, harness.Skiffd).Client(), harness.Context(t)
	_, add := client.MemberAdd(ctx, []string{"http://127.0.0.1:1"})
	_, learner := client.MemberAddAsLearner(ctx, []string{"http://127.0.0.1:1"})
	_, downgrade := client.Downgrade(ctx, clientv3.DowngradeEnable, "3.6")
	for _, err := range []error{add, learner, downgrade} {
		equal(t, "the code", status.Code(err), codes.FailedPrecondition)
		contains(t, err.Error(), "because", "move the data to etcd")
	}
	_, err := client.Downgrade(ctx, clientv3.DowngradeValidate, "3.5")
	equal[error](t, "an older target", err, rpctypes.ErrInvalidDowngradeTargetVersion)
	_, err = client.Downgrade(ctx, clientv3.DowngradeValidate, "three")
	equal[error](t, "no version", err, rpctypes.ErrWrongDowngradeVersionFormat)
}

func TestAnOperatorsAlarmAndTheTermOutliveARestart(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	client, ctx := server.Client(), harness.Context(t)
	raised, err := pb.NewMaintenanceClient(client.ActiveConnection()).Alarm(ctx,
		&pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 7, Alarm: pb.AlarmType_NOSPACE})
	check(t, err)
	server.Kill()
	server.Restart()

	client = server.Client()
	_, err = client.Put(ctx, "key", "")
	equal[error](t, "a put", err, rpctypes.ErrNoSpace)
	state, err := client.Status(ctx, server.URL)
	check(t, err)
	equal(t, "the errors", state.Errors, []string{"memberID:7 alarm:NOSPACE"})
	equal(t, "the term", state.RaftTerm, raised.Header.RaftTerm+1)
	server.Etcdctl("alarm", "disarm").Succeed()
	put(t, client, "key", "")
}

func TestHealthAndReflection(t *testing.T) {
	t.Parallel()
	connection, ctx := harness.Start(t, harness.Skiffd).Client().ActiveConnection(), harness.Context(t)
	probe := health.NewHealthClient(connection)
	answer, err := probe.Check(ctx, &health.HealthCheckRequest{})
	check(t, err)
	equal(t, "health", answer.Status, health.HealthCheckResponse_SERVING)
	_, err = probe.Check(ctx, &health.HealthCheckRequest{Service: "other"})
	equal(t, "another name", status.Code(err), codes.NotFound)
	updates, err := probe.Watch(ctx, &health.HealthCheckRequest{})
	check(t, err)
	answer, err = updates.Recv()
	check(t, err)
	equal(t, "watched health", answer.Status, health.HealthCheckResponse_SERVING)

	stream, err := reflection.NewServerReflectionClient(connection).ServerReflectionInfo(ctx)
	check(t, err)
	ask := func(request *reflection.ServerReflectionRequest) *reflection.ServerReflectionResponse {
		check(t, stream.Send(request))
		response, err := stream.Recv()
		check(t, err)
		return response
	}
	var names []string
	for _, service := range ask(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_ListServices{},
	}).GetListServicesResponse().GetService() {
		names = append(names, service.Name)
		var set descriptorpb.FileDescriptorSet
		for _, bytes := range ask(&reflection.ServerReflectionRequest{
			MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service.Name},
		}).GetFileDescriptorResponse().GetFileDescriptorProto() {
			file := &descriptorpb.FileDescriptorProto{}
			check(t, proto.Unmarshal(bytes, file))
			set.File = append(set.File, file)
		}
		files, err := protodesc.NewFiles(&set)
		check(t, err)
		equal(t, service.Name+" is described", files.NumFiles() > 0, true)
	}
	for _, name := range []string{"etcdserverpb.KV", "etcdserverpb.Watch", "skiff.v1.MachineId"} {
		equal(t, name+" is listed", slices.Contains(names, name), true)
	}
}

func TestAnIdleClientMayPingAsOftenAsItLikes(t *testing.T) {
	t.Parallel()
	connection, err := net.Dial("tcp", strings.TrimPrefix(harness.Start(t, harness.Skiffd).URL, "http://"))
	check(t, err)
	defer connection.Close()
	check(t, connection.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = io.WriteString(connection, http2.ClientPreface)
	check(t, err)
	framer := http2.NewFramer(connection, connection)
	check(t, framer.WriteSettings())
	for range 20 {
		check(t, framer.WritePing(false, [8]byte{}))
		for answered := false; !answered; {
			frame, err := framer.ReadFrame()
			check(t, err)
			if _, goaway := frame.(*http2.GoAwayFrame); goaway {
				t.Fatalf("the server hung up: %v", frame)
			}
			ping, isPing := frame.(*http2.PingFrame)
			answered = isPing && ping.IsAck()
		}
	}
}

func TestHistoryIsCompactedAsItAges(t *testing.T) {
	t.Parallel()
	client, ctx := harness.Start(t, harness.Skiffd, "--auto-compaction-retention=200ms").Client(), harness.Context(t)
	first := put(t, client, "key", "old")
	put(t, client, "key", "new")
	harness.Eventually(t, "a compaction", func() bool {
		_, err := client.Get(ctx, "key", clientv3.WithRev(first))
		return err == rpctypes.ErrCompacted
	})
	equal(t, "the keys", contents(t, client, "key"), map[string]string{"key": "new"})
}

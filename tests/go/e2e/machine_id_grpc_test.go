package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"skiff/tests/harness"
)

// wireFields is a request by field number, so that these tests pin the numbers too. A value is a
// string or an int.
type wireFields map[protowire.Number]any

// wireReply holds each field's values.
type wireReply struct {
	numbers map[protowire.Number]int64
	texts   map[protowire.Number][]string
}

func parseReply(t *testing.T, wire string) wireReply {
	t.Helper()
	r := wireReply{map[protowire.Number]int64{}, map[protowire.Number][]string{}}
	for rest := []byte(wire); len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		check(t, protowire.ParseError(size))
		value := rest[protowire.SizeTag(number):]
		if kind == protowire.BytesType {
			text, _ := protowire.ConsumeString(value)
			r.texts[number] = append(r.texts[number], text)
		} else {
			n, _ := protowire.ConsumeVarint(value)
			r.numbers[number] = int64(n)
		}
		rest = rest[size:]
	}
	return r
}

type machineIDService struct {
	t      *testing.T
	server *harness.Server
	conn   *grpc.ClientConn
}

func startMachineIDService(t *testing.T, flags ...string) machineIDService {
	server := harness.Start(t, harness.Skiffd, flags...)
	return machineIDService{t, server, server.Client().ActiveConnection()}
}

func (s machineIDService) try(method string, request wireFields) (wireReply, error) {
	var wire []byte
	for number, value := range request {
		if text, ok := value.(string); ok {
			wire = protowire.AppendString(protowire.AppendTag(wire, number, protowire.BytesType), text)
		} else {
			wire = protowire.AppendVarint(protowire.AppendTag(wire, number, protowire.VarintType), uint64(value.(int)))
		}
	}
	var in, out emptypb.Empty
	in.ProtoReflect().SetUnknown(wire)
	err := s.conn.Invoke(harness.Context(s.t), "/skiff.v1.MachineId/"+method, &in, &out)
	return parseReply(s.t, string(out.ProtoReflect().GetUnknown())), err
}

// lease returns the numbers in the record that a call answers with.
func (s machineIDService) lease(method string, request wireFields) map[protowire.Number]int64 {
	s.t.Helper()
	r, err := s.try(method, request)
	check(s.t, err)
	return parseReply(s.t, r.texts[1][0]).numbers
}

func (s machineIDService) refuses(method string, request wireFields, code codes.Code, cause string) {
	s.t.Helper()
	_, err := s.try(method, request)
	equal(s.t, fmt.Sprint("the code of ", method, request), status.Code(err), code)
	contains(s.t, status.Convert(err).Message(), cause)
}

func TestMachineIDServiceCarriesReservations(t *testing.T) {
	t.Parallel()
	s := startMachineIDService(t)
	const watermark, reservedUntil = 5, 7
	later := int(time.Now().Add(time.Hour).UnixMilli())

	acquired := s.lease("Acquire", wireFields{1: "n", 2: "a", 4: 1, 5: 30_000, 7: later})
	equal(t, "the first reservation", acquired[reservedUntil], int64(later))
	reclaimed := s.lease("Reclaim", wireFields{1: "n", 2: "a", 3: later + 1})
	equal(t, "the watermark after a reclaim", reclaimed[watermark], int64(later))
	equal(t, "the second reservation", reclaimed[reservedUntil], int64(later+1))
	s.lease("Renew", wireFields{1: "n", 2: "a", 4: later + 2})
	s.lease("Release", wireFields{1: "n", 2: "a"})
	next := s.lease("Acquire", wireFields{1: "n", 2: "b", 4: 1, 6: 1})
	equal(t, "the next owner's watermark", next[watermark], int64(later+2))
}

func TestMachineIDServiceRefusals(t *testing.T) {
	t.Parallel()
	s := startMachineIDService(t)
	for _, instance := range []string{"a", "b"} {
		s.lease("Acquire", wireFields{1: "n", 2: instance, 4: 1, 6: 1})
	}
	s.refuses("Acquire", wireFields{1: "n", 2: "c", 4: 1, 6: 1}, codes.ResourceExhausted, "machine id overflow")
	for _, method := range []string{"Reclaim", "Renew", "Release", "Evict"} {
		s.refuses(method, wireFields{1: "n", 2: "c"}, codes.FailedPrecondition, "machine id lost")
		s.refuses(method, wireFields{1: "n"}, codes.InvalidArgument, "instance is empty")
	}
	s.refuses("Renew", wireFields{1: "n", 2: "a", 3: 0}, codes.FailedPrecondition, "not at version 0")
	s.refuses("Acquire", wireFields{1: "n", 2: "a", 4: 1}, codes.InvalidArgument, "safe guard")
	s.refuses("Acquire", wireFields{1: "n", 2: "a", 6: 1}, codes.InvalidArgument, "machine bits")
	s.refuses("Release", wireFields{1: "n", 2: "a", 4: -1}, codes.InvalidArgument, "watermark")
	s.refuses("Renew", wireFields{1: strings.Repeat("n", 1<<20)}, codes.InvalidArgument, "too large")
	s.refuses("List", wireFields{2: -1}, codes.InvalidArgument, "page size")
	for _, token := range []string{"n", "x:n", "-1:n", "0:other"} {
		s.refuses("List", wireFields{1: "n", 3: token}, codes.InvalidArgument, "page token")
	}
}

func TestMachineIDServiceListsInPages(t *testing.T) {
	t.Parallel()
	s := startMachineIDService(t)
	for _, name := range []string{"a0", "a1", "a2", "b0", "c0", "c1"} {
		s.lease("Acquire", wireFields{1: name[:1] + ":", 2: name, 4: 2, 6: 1})
	}
	pages := func(namespace string, size int) (text string) {
		for request := (wireFields{1: namespace, 2: size}); ; text += "|" {
			page, err := s.try("List", request)
			check(t, err)
			for _, lease := range page.texts[1] {
				text += parseReply(t, lease).texts[2][0]
			}
			if len(page.texts[2]) == 0 {
				return text
			}
			request[3] = page.texts[2][0]
		}
	}
	equal(t, "one page", pages("", 0), "a0a1a2b0c0c1")
	equal(t, "pages of two", pages("", 2), "a0a1|a2b0|c0c1")
	equal(t, "pages of three", pages("", 3), "a0a1a2|b0c0c1")
	equal(t, "one namespace", pages("a:", 2), "a0a1|a2")
	equal(t, "an unused namespace", pages("z", 2), "")
}

// crowd starts 64 acquisitions at once, which is more than the server has threads for. The function
// it returns waits for the next one, and gives its instance and its error message.
func (s machineIDService) crowd(bits int) func() (instance, problem string) {
	results := make(chan [2]string, 64)
	for i := range cap(results) {
		go func() {
			_, err := s.try("Acquire", wireFields{1: namespace, 2: fmt.Sprint(i), 4: bits, 6: 1})
			results <- [2]string{fmt.Sprint(i), status.Convert(err).Message()}
		}()
	}
	return func() (string, string) {
		result := <-results
		return result[0], result[1]
	}
}

func TestMachineIDCrowdNeedsNoWriteBudget(t *testing.T) {
	t.Parallel()
	next := startMachineIDService(t, "--admission-writes=1", "--admission-writes-queue=0").crowd(5)
	counts := map[string]int{}
	for range 64 {
		_, problem := next()
		counts[problem]++
	}
	equal(t, "outcomes", counts, map[string]int{"": 32, `machine id overflow: all 32 ids of "orders" are taken`: 32})
}

func TestRefusedMachineIDCallsTakeNoID(t *testing.T) {
	t.Parallel()
	s := startMachineIDService(t, "--admission-liveness=1", "--admission-liveness-queue=0")
	granted, refusals := map[string]bool{}, 0
	harness.Eventually(t, "a refusal", func() bool {
		next := s.crowd(10)
		for range 64 {
			if instance, problem := next(); problem == "" {
				granted[instance] = true
			} else {
				equal(t, "the refusal", problem, "etcdserver: too many requests")
				refusals++
			}
		}
		return refusals > 0
	})
	owners := map[string]bool{}
	for _, instance := range machineIDOwners(t, s.server) {
		owners[instance] = true
	}
	equal(t, "owners", owners, granted)
}

func TestStopWithMachineIDCallsUnderWay(t *testing.T) {
	t.Parallel()
	s := startMachineIDService(t)
	next := s.crowd(10)
	first, problem := next()
	equal(t, "the first outcome", problem, "")
	s.server.Stop()
	s.server.Restart()
	granted := []string{first}
	for range 63 {
		if instance, problem := next(); problem == "" {
			granted = append(granted, instance)
		}
	}
	owners := slices.Collect(maps.Values(machineIDOwners(t, s.server)))
	for _, instance := range granted {
		equal(t, "instance "+instance+" has an id", slices.Contains(owners, instance), true)
	}
}

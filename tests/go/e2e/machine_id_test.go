package e2e

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"skiff/tests/harness"
)

const namespace = "orders"

// machineRecord is the part of skiffctl's JSON that the tests look at.
type machineRecord struct {
	Instance  string `json:"instance"`
	MachineID int64  `json:"machine_id"`
	Watermark int64  `json:"watermark"`
	Version   int64  `json:"version"`
}

func machineID(server *harness.Server, verb, instance string, flags ...string) *harness.Process {
	return server.Skiffctl(append([]string{
		"machine-id", verb, namespace, instance, "-w", "json", "--command-timeout", harness.Patience.String(),
	}, flags...)...)
}

func acquire(server *harness.Server, instance string, bits int, safeGuard string, flags ...string) *harness.Process {
	return machineID(server, "acquire", instance, append(flags, "--bits", fmt.Sprint(bits), "--safe-guard", safeGuard)...)
}

func decode[T any](t *testing.T, run *harness.Process) (value T) {
	t.Helper()
	text := run.Succeed()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

var record = decode[machineRecord]

func machineIDOwners(t *testing.T, server *harness.Server) map[int64]string {
	t.Helper()
	owners := map[int64]string{}
	for _, r := range decode[[]machineRecord](t, server.Skiffctl("-w", "json", "machine-id", "list", namespace)) {
		owners[r.MachineID] = r.Instance
	}
	return owners
}

func TestMachineIDFromAcquireToRelease(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	first := record(t, acquire(s, "a", 1, "forever"))
	equal(t, "a new id's watermark", first.Watermark, 0)
	second := record(t, acquire(s, "b", 1, "forever"))
	equal(t, "owners", machineIDOwners(t, s), map[int64]string{first.MachineID: "a", second.MachineID: "b"})
	acquire(s, "c", 1, "forever").Fail("overflow")

	s.Stop()
	s.Restart()
	reclaimed := record(t, machineID(s, "reclaim", "a"))
	equal(t, "the reclaimed id", reclaimed.MachineID, first.MachineID)

	stale := fmt.Sprint(first.Version)
	machineID(s, "renew", "a", "--version", stale).Fail("lost")
	machineID(s, "release", "a", "--version", stale).Fail("lost")
	record(t, machineID(s, "renew", "a", "--version", fmt.Sprint(reclaimed.Version)))
	renewed := record(t, machineID(s, "renew", "a"))

	watermark := time.Now().Add(time.Hour).UnixMilli()
	machineID(s, "release", "a", "--version", fmt.Sprint(renewed.Version), "--watermark", fmt.Sprint(watermark)).Succeed()
	machineID(s, "reclaim", "a").Fail()
	next := record(t, acquire(s, "c", 1, "forever"))
	equal(t, "the next owner's id", next.MachineID, first.MachineID)
	equal(t, "the next owner's watermark", next.Watermark, watermark)
}

func TestExpiredMachineIDIsTakenOver(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	record(t, acquire(s, "stable", 1, "1h", "--stable"))
	old := record(t, acquire(s, "old", 1, "1h"))
	acquire(s, "new", 1, "1h").Fail("overflow")

	time.Sleep(20 * time.Millisecond)
	taken := record(t, acquire(s, "new", 1, "10ms"))
	equal(t, "the id taken over", taken.MachineID, old.MachineID)
	if taken.Watermark <= old.Watermark {
		t.Errorf("the watermark stayed at %d", taken.Watermark)
	}
	machineID(s, "renew", "old").Fail("lost")
}

func TestStableMachineIDIsKeptUntilEvicted(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	stable := record(t, acquire(s, "stable", 1, "forever", "--stable"))
	record(t, acquire(s, "other", 1, "forever"))

	before := time.Now().UnixMilli()
	machineID(s, "release", "stable").Succeed()
	acquire(s, "new", 1, "forever").Fail("overflow")
	equal(t, "the id after a release", record(t, acquire(s, "stable", 1, "forever", "--stable")).MachineID, stable.MachineID)

	machineID(s, "evict", "stable").Succeed()
	heir := record(t, acquire(s, "new", 1, "forever"))
	equal(t, "the evicted id", heir.MachineID, stable.MachineID)
	if heir.Watermark < before {
		t.Errorf("the watermark is %d, though the id was in use at %d", heir.Watermark, before)
	}
}

func TestRacingProcessesGetDistinctMachineIDs(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	racers := map[string]*harness.Process{}
	for i := range 16 {
		instance := fmt.Sprint("racer-", i)
		racers[instance] = acquire(s, instance, 3, "forever")
	}
	winners, overflows := map[int64]string{}, 0
	for instance, run := range racers {
		if run.Wait() == 0 {
			winners[record(t, run).MachineID] = instance
		} else {
			run.Fail("overflow")
			overflows++
		}
	}
	equal(t, "overflows", overflows, 8)
	equal(t, "the count of ids", len(winners), 8)
	equal(t, "owners", machineIDOwners(t, s), winners)
}

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"skiff/tests/harness"
)

func hold(s *harness.Server, reservation, script string) *harness.Process {
	return s.Skiffctl("machine-id", "hold", namespace, "web", "--bits=1", "--reservation="+reservation, "--", "sh", "-c", script)
}

// awaitDeath waits for the end of the process whose id the command printed, followed by " runs".
func awaitDeath(t *testing.T, run *harness.Process, cause func()) {
	t.Helper()
	run.Await(" runs")
	cause()
	harness.Eventually(t, "the command to end", func() bool {
		stat, err := os.ReadFile("/proc/" + strings.Fields(run.Stdout.String())[0] + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestHoldGivesTheCommandItsIDAndReleasesIt(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	acquire(s, "other", 1, "1h").Succeed()
	run := hold(s, "1h", "echo $SKIFF_MACHINE_ID $SKIFF_WATERMARK; exit 7")
	equal(t, "the exit code", run.Wait(), 7)
	equal(t, "the output", run.Stdout.String()+run.Stderr.String(), "1 0\n")
	acquire(s, "next", 1, "1h").Succeed()

	hold(s, "1h", "echo ran").Fail("machine id overflow")
	s.Skiffctl("machine-id", "hold", "n").Fail("after --")
	s.Skiffctl("machine-id", "hold", "n", "--", "/no/such/program").Fail("cannot run /no/such/program: No such file")
}

func TestHoldWaitsOutTheWatermark(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Skiffd)
	acquire(s, "web", 1, "1h").Succeed()
	watermark := time.Now().Add(1500 * time.Millisecond).UnixMilli()
	machineID(s, "release", "web", "--watermark", fmt.Sprint(watermark)).Succeed()
	hold(s, "1m", fmt.Sprintf("test $(date +%%s%%3N) -gt %d", watermark)).Succeed()
}

func TestHoldStopsTheCommand(t *testing.T) {
	t.Parallel()
	const stubborn = "trap '' TERM; sleep 600 & echo $! runs; wait"
	t.Run("when the id is lost", func(t *testing.T) {
		t.Parallel()
		s := harness.Start(t, harness.Skiffd)
		run := hold(s, "6s", stubborn)
		awaitDeath(t, run, func() { machineID(s, "evict", "web").Succeed() })
		run.Fail("machine id lost", "stopped the command")
	})
	t.Run("when the reservation runs out", func(t *testing.T) {
		t.Parallel()
		s := harness.Start(t, harness.Skiffd)
		run := hold(s, "3s", stubborn)
		awaitDeath(t, run, s.Kill)
		run.Fail("could not be renewed")
	})
	t.Run("on a signal", func(t *testing.T) {
		t.Parallel()
		run := hold(harness.Start(t, harness.Skiffd), "1h", "trap 'exit 3' TERM; sleep 600 & echo $! runs; wait")
		awaitDeath(t, run, func() { run.Signal(syscall.SIGTERM) })
		equal(t, "the exit code", run.Wait(), 3)
	})
	t.Run("when it is killed", func(t *testing.T) {
		t.Parallel()
		run := hold(harness.Start(t, harness.Etcd), "1h", "echo $$ runs; exec sleep 600")
		awaitDeath(t, run, run.Kill)
	})
}

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"skiff/tests/harness"
)

// The benchmark checks its own work. This only keeps it running, and judges no figure.
func TestTheBenchmarkRunsAndCleansUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	small := []string{"--keys=2000", "--seconds=0.05", "--dir=" + dir}
	table := harness.Run(t, "skiff-bench", append(small, "--chart="+filepath.Join(dir, "chart.svg"))...).Succeed()
	contains(t, table, "| Put |", "| Lease grant |", "| Embedded put |", "| Limit: gRPC doing nothing,")
	contains(t, harness.Run(t, "skiff-bench", append(small, "--growth")...).Succeed(), "| 20000 keys |")
	harness.Run(t, "skiff-bench", append(small, "--only=nothing")...).Fail("--only")
	harness.Run(t, "skiff-bench", "--dir="+dir+"/absent").Fail("--dir")
	harness.Run(t, "skiff-bench", "--growth=false").Fail("--growth=false")
	left, err := os.ReadDir(dir)
	check(t, err)
	equal(t, "the files left", len(left), 1)
}

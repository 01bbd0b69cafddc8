package library

import (
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"skiff/tests/harness"
)

var seed = flag.Uint64("seed", 1, "of the faults and the clocks")

// Six processes compete for four machine ids, two of them under one name.
func TestIDsStayUniqueThroughKillsPausesAndClockSteps(t *testing.T) {
	onBoth(t, func(t *testing.T, server *harness.Server) {
		wanted := int64(10_000_000)
		if testing.Short() {
			wanted = 1_000_000
		}
		random, dir := rand.New(rand.NewPCG(*seed, 0)), t.TempDir()
		var files []string
		start := func(slot int) *harness.Process {
			files = append(files, filepath.Join(dir, fmt.Sprint(len(files))))
			check(t, os.WriteFile(files[len(files)-1], nil, 0o600))
			args := []string{server.URL, files[len(files)-1], fmt.Sprint(random.Uint32())}
			if slot < 2 {
				args = append(args, "twin")
			}
			return harness.Run(t, "id_maker", args...)
		}
		made := func() (count int64) {
			for _, file := range files {
				info, err := os.Stat(file)
				check(t, err)
				count += info.Size() / 8
			}
			return count
		}

		var makers []*harness.Process
		for slot := range 6 {
			makers = append(makers, start(slot))
		}
		faults := map[string]int{}
		for deadline := time.Now().Add(10 * harness.Patience); made() < wanted; time.Sleep(100 * time.Millisecond) {
			slot := random.IntN(len(makers))
			if makers[slot].Exited() || time.Now().After(deadline) {
				t.Fatalf("stuck at %d ids: %s", made(), &makers[slot].Stderr)
			}
			switch dice := random.IntN(100); {
			case dice < 20:
				faults["kills"]++
				makers[slot].Kill()
				makers[slot] = start(slot)
			case dice < 40:
				faults["pauses"]++
				makers[slot].Pause()
			case dice < 42:
				faults["server kills"]++
				server.Kill()
				server.Restart()
			default:
				makers[slot].Resume()
			}
		}
		for _, maker := range makers {
			maker.Kill()
		}

		var ids []uint64
		for _, file := range files {
			bytes, err := os.ReadFile(file)
			check(t, err)
			for ; len(bytes) >= 8; bytes = bytes[8:] {
				ids = append(ids, binary.NativeEndian.Uint64(bytes))
			}
		}
		slices.Sort(ids)
		duplicates := len(ids) - len(slices.Compact(ids))
		t.Logf("%d ids, %d duplicates, %v", len(ids), duplicates, faults)
		if duplicates > 0 {
			t.Errorf("replay with: go test ./library -run '%s' -seed %d", t.Name(), *seed)
		}
	})
}

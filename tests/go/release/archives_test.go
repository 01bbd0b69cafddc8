package release

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"skiff/tests/harness"
)

// An archive's first timeline has a gap, where its node was killed, and ends with a fence. The store
// named "restored" took over, and wrote the second.

func beside(t *testing.T, archive, name string) []string {
	return readLines(t, filepath.Join(filepath.Dir(archive), name))
}

func revisionOf(t *testing.T, description []string) (revision int64) {
	_, err := fmt.Sscanf(description[1], "revision %d", &revision)
	check(t, err)
	return revision
}

func copyOf(t *testing.T, archive string) string {
	folder := t.TempDir()
	check(t, os.CopyFS(folder, os.DirFS(archive)))
	return folder
}

func restore(t *testing.T, archive string, flags ...string) *harness.Server {
	t.Helper()
	server := prepare(t)
	harness.Run(t, "skiffctl", append([]string{"backup", "restore", archive, "--keep-history", "--data-dir", server.DataDir}, flags...)...).Succeed()
	server.Restart()
	return server
}

func TestArchivesAreSound(t *testing.T) {
	t.Parallel()
	forEach(t, "archive", func(t *testing.T, archive string) {
		for _, command := range []string{"list", "verify"} {
			matches(t, command, harness.Run(t, "skiffctl", "backup", command, archive, "-w", "json").Succeed(), fmt.Sprintf(
				`{"timelines":[{"timeline":1,"fenced":true,"restorable":[{"to":{"revision":%d}},{"to":{"revision":%d}}]},
				{"timeline":2,"fenced":false,"restorable":[{"to":{"revision":%d}}]}]}`,
				revisionOf(t, beside(t, archive, "killed.txt")), revisionOf(t, beside(t, archive, "stopped.txt")),
				revisionOf(t, beside(t, archive, "restored.txt"))))
		}
	})
}

func TestArchivesRestoreWholeToEachMoment(t *testing.T) {
	t.Parallel()
	forEach(t, "archive", func(t *testing.T, archive string) {
		for _, moment := range []struct {
			name, description string
			flags             []string
		}{
			{"the newest", "restored.txt", nil},
			{"the fence", "stopped.txt", []string{"--timeline", "1"}},
			{"a revision", "killed.txt", []string{"--to", fmt.Sprint(revisionOf(t, beside(t, archive, "killed.txt")))}},
			{"a time", "earlier.txt", []string{"--to", beside(t, archive, "earlier-time.txt")[0]}},
		} {
			t.Run(moment.name, func(t *testing.T) {
				t.Parallel()
				holds(t, restore(t, archive, moment.flags...), beside(t, archive, moment.description))
			})
		}
	})
}

func TestANodeTakesOverAnArchive(t *testing.T) {
	t.Parallel()
	forEach(t, "archive", func(t *testing.T, archive string) {
		want, own := beside(t, archive, "restored.txt"), copyOf(t, archive)
		server := harness.Start(t, harness.Skiffd, "--backup-to", own, "--backup-interval=10ms", "--restore-if-empty")
		holds(t, server, want, "revision", "past", "event")
		if revision := revisionOf(t, describe(t, server)); revision <= revisionOf(t, want) {
			t.Errorf("the revision was not raised: %d", revision)
		}
		addsTo(t, server, own)
	})
}

func TestAStoreGoesOnWithItsArchive(t *testing.T) {
	t.Parallel()
	forEach(t, "archive", func(t *testing.T, archive string) {
		own := copyOf(t, archive)
		addsTo(t, open(t, filepath.Join(filepath.Dir(archive), "restored"), "--backup-to", own, "--backup-interval=10ms"), own)
	})
}

// addsTo requires a new write to be restorable, with all that came before it.
func addsTo(t *testing.T, server *harness.Server, archive string) {
	t.Helper()
	asRoot(t, server, "put a later")
	want := describe(t, server)
	harness.Eventually(t, "the backup to catch up", func() bool { return server.Metric("skiff_backup_lag_seconds") == 0 })
	server.Stop()
	harness.Run(t, "skiffctl", "backup", "verify", archive).Succeed()
	holds(t, restore(t, archive), want)
}

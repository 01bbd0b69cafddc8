package undo

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"skiff/tests/harness"
)

func brief(changes []change) (lines []string) {
	for _, c := range changes {
		lines = append(lines, fmt.Sprint(c.Revision, " ", c.Change, " ", c.Key, "=", c.Value))
	}
	return lines
}

func TestHistoryShowsVersionsWithTheirTimes(t *testing.T) {
	t.Parallel()
	s := start(t)
	before := time.Now().Truncate(time.Millisecond)
	s.put("/a/1", "one")
	s.put("/b", "other")
	s.put("/a/2", "größe\x1b[2J\u009b")
	s.deletePrefix("/a/1")
	s.put("/a/1", "again")

	harness.Equal(t, "one key", brief(s.history("/a/1")), []string{"2 put /a/1=one", "5 delete /a/1=", "6 put /a/1=again"})
	harness.Equal(t, "a prefix", brief(s.history("/a/ --prefix --since 4")),
		[]string{"4 put /a/2=größe\x1b[2J\u009b", "5 delete /a/1=", "6 put /a/1=again"})
	all := s.history("/ --prefix --since 10m")
	harness.Equal(t, "changes in ten minutes", len(all), 5)
	for _, c := range all {
		if c.Time.Before(before) || c.Time.After(time.Now()) {
			t.Errorf("revision %d has the time %v", c.Revision, c.Time)
		}
	}
	contains(t, s.run("history /a/ --prefix").Succeed(), "TIME", "delete  /a/1", `größe\x1b[2J\xc2\x9b`)

	s.put("/c/\xff", "")
	harness.Equal(t, "a key that is not text", string(s.history("/c/ --prefix")[0].KeyBase64), "/c/\xff")

	s.compact(5)
	run := s.run("history /a/ --prefix --keys-only")
	harness.Equal(t, "lines after a compaction", strings.Count(run.Succeed(), "\n"), 3)
	contains(t, run.Stderr.String(), "compacted up to revision 5")
}

func TestALongHistoryComesInPages(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.fill(2500, 1000)
	s.deletePrefix("/many/")
	changes := s.history("/many/ --prefix --keys-only")
	harness.Equal(t, "changes", len(changes), 5000)
	for i, c := range changes {
		if want := fmt.Sprintf("/many/%07d", i%2500); c.Key != want {
			t.Fatalf("change %d is of %s, not %s", i, c.Key, want)
		}
	}
}

func TestALaterPageStartsFromTheSameTime(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.fill(1500, 1)
	type page struct {
		Changes []struct{}
		Token   string `json:"next_page_token"`
	}
	read := func(ago time.Duration, token string) (found page) {
		body := fmt.Sprintf(`{"key": "AA==", "range_end": "AA==", "since": {"ago_ms": %d}, "page_token": %q}`, ago.Milliseconds(), token)
		check(t, json.Unmarshal([]byte(harness.Fetch(t, "POST", s.URL+"/v3/skiff/history/changes", body).Body), &found))
		return found
	}
	first := read(time.Hour, "")
	// This is what "an hour ago" would mean to a reader who took an hour over the first page.
	second := read(0, first.Token)
	harness.Equal(t, "changes", len(first.Changes)+len(second.Changes), 1500)
}

func TestGetTakesATimeAsPeopleTypeIt(t *testing.T) {
	t.Parallel()
	s := start(t)
	then := s.putAlone("k", "old").Time
	s.put("k", "new")
	get := func(at string) *harness.Process {
		cmd := s.command("get", "k", "--print-value-only", "--at", at)
		cmd.Env = append(os.Environ(), "TZ=Asia/Tokyo")
		return harness.Spawn(t, cmd)
	}
	tokyo := then.In(time.FixedZone("", 9*3600))
	for at, want := range map[string]string{
		then.Format(time.RFC3339Nano):                    "old\n",
		tokyo.Format(time.RFC3339Nano):                   "old\n",
		then.Format("2006-01-02 15:04:05.000 UTC"):       "old\n",
		tokyo.Format("2006-01-02 15:04:05.000 -0700"):    "old\n",
		tokyo.Format("2006-01-02T15:04:05.000"):          "old\n",
		tokyo.Format("2006-01-02 15:04:05.000"):          "old\n",
		tokyo.Add(-time.Hour).Format("2006-01-02 15:04"): "",
		"2020-02-29": "",
		"00:00":      "",
		"2":          "old\n",
		"0s":         "new\n",
		"10m":        "",
		"1d12h ago":  "",
	} {
		harness.Equal(t, at, get(at).Succeed(), want)
	}
	for _, at := range []string{"", "yesterday", "2021-02-29", "10 m", "infinite-past", "25:00", "1d-1h"} {
		get(at).Fail("--at", "such as 10m")
	}
	get("1969-01-01").Fail("from 1970 on")
	get("2999-01-01").Fail("in the future")
	s.run("get k --at 10m --rev 2").Fail("only one of --at and --rev")
	s.compact(3)
	get(then.Format(time.RFC3339Nano)).Fail("compacted")

	for zone, cause := range map[string]string{"Europe/Berlin": "the clocks changed", "EST5": "TZ names no zone", "America/Nowhere": "TZ names no zone"} {
		doubtful := s.command("get", "k", "--at", "2024-10-27 02:30")
		doubtful.Env = append(os.Environ(), "TZ="+zone)
		harness.Spawn(t, doubtful).Fail(cause, "add a zone")
	}
}

func TestEtcdIsSaidToKeepNoTimes(t *testing.T) {
	t.Parallel()
	etcd := harness.Start(t, harness.Etcd)
	for _, line := range []string{"history k", "get k --at 10m", "revert k --to 1 --yes"} {
		etcd.Skiffctl(strings.Fields(line)...).Fail("keeps no times")
	}
}

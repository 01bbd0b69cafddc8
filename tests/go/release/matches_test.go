package release

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// matches compares output as a script would read it. In text, a run of spaces may change its length,
// "…" stands for any word, and a line of just "…" for any lines. In JSON, objects may gain fields,
// and the string "…" stands for any value. It returns the words that the text had for each "…".
func matches(t *testing.T, what, got, want string) (words []string) {
	t.Helper()
	if strings.HasPrefix(want, "{") || strings.HasPrefix(want, "[{") {
		if !covers(decode[any](t, got), decode[any](t, want)) {
			t.Errorf("%s gave:\n%s\nwant:\n%s", what, got, want)
		}
		return nil
	}
	pattern := regexp.MustCompile(`(?m)^…\n`).ReplaceAllString(regexp.QuoteMeta(want), `(?:.*\n)*`)
	pattern = regexp.MustCompile(` +`).ReplaceAllString(strings.ReplaceAll(pattern, "…", `(\S+)`), " +")
	found := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(got)
	if found == nil {
		t.Errorf("%s gave:\n%s\nwant:\n%s", what, got, want)
		return nil
	}
	return found[1:]
}

func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for name, value := range want {
			field, has := object[name]
			ok = ok && has && covers(field, value)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		return ok && slices.EqualFunc(list, want, covers)
	}
	return want == "…" || reflect.DeepEqual(got, want)
}

package kubernetes

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// object has the fields that these tests use of objects, lists and refusals.
type object struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Metadata   struct {
		Name            string `json:"name,omitempty"`
		ResourceVersion string `json:"resourceVersion,omitempty"`
		Continue        string `json:"continue,omitempty"`
	} `json:"metadata"`
	Data   map[string]string `json:"data,omitempty"`
	Items  []object          `json:"items,omitempty"`
	Reason string            `json:"reason,omitempty"`
}

const boatsDefinition = `{
  "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
  "metadata": {"name": "boats.skiff.test"},
  "spec": {
    "group": "skiff.test", "scope": "Namespaced", "names": {"plural": "boats", "kind": "Boat"},
    "versions": [{"name": "v1", "served": true, "storage": true, "schema": {
      "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`

// collection is the objects of one kind in one namespace.
type collection struct {
	t                      *testing.T
	api                    *APIServer
	apiVersion, kind, path string

	want   []object      // In order of name.
	events *json.Decoder // One watch, open throughout.
}

func (c *collection) call(method, suffix string, body any, status int) (reply object) {
	c.t.Helper()
	text, err := io.ReadAll(c.api.Open(method, c.path+suffix, body, status))
	if err == nil {
		err = json.Unmarshal(text, &reply)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return reply
}

func (c *collection) watch() {
	c.api.AwaitStatus(c.path, http.StatusOK)
	from := c.call("GET", "", nil, http.StatusOK).Metadata.ResourceVersion
	c.events = json.NewDecoder(c.api.Open("GET", c.path+"?watch=1&resourceVersion="+from, nil, http.StatusOK))
}

func (c *collection) expectEvent(kind, name string) object {
	c.t.Helper()
	var event struct {
		Type   string
		Object object
	}
	if err := c.events.Decode(&event); err != nil || event.Type != kind || event.Object.Metadata.Name != name {
		c.t.Fatalf("watching %s: got %+v, %v; want %s %s", c.path, event, err, kind, name)
	}
	return event.Object
}

func (c *collection) expectSame(what string, got, want object) {
	c.t.Helper()
	if got.Metadata != want.Metadata || !reflect.DeepEqual(got.Data, want.Data) {
		c.t.Fatalf("%s of %s: got %+v, want %+v", what, c.path, got, want)
	}
}

func (c *collection) create(name string) {
	c.t.Helper()
	o := object{APIVersion: c.apiVersion, Kind: c.kind, Data: map[string]string{"born": name}}
	o.Metadata.Name = name
	created := c.call("POST", "", o, http.StatusCreated)
	c.expectSame("event", c.expectEvent("ADDED", name), created)
	c.want = append(c.want, created)
	if reason := c.call("POST", "", o, http.StatusConflict).Reason; reason != "AlreadyExists" {
		c.t.Fatalf("a second create was refused as %q", reason)
	}
}

// updateFirst writes twice from one read. The second write must lose.
func (c *collection) updateFirst(text string) {
	c.t.Helper()
	read := c.want[0]
	name := read.Metadata.Name
	read.Data = map[string]string{"winner": text}
	c.want[0] = c.call("PUT", "/"+name, read, http.StatusOK)
	c.expectSame("event", c.expectEvent("MODIFIED", name), c.want[0])
	read.Data = map[string]string{"loser": text}
	if reason := c.call("PUT", "/"+name, read, http.StatusConflict).Reason; reason != "Conflict" {
		c.t.Fatalf("a stale update was refused as %q", reason)
	}
	c.expectSame("get", c.call("GET", "/"+name, nil, http.StatusOK), c.want[0])
}

func (c *collection) deleteLast() {
	c.t.Helper()
	name := c.want[len(c.want)-1].Metadata.Name
	c.want = c.want[:len(c.want)-1]
	c.call("DELETE", "/"+name, nil, http.StatusOK)
	c.expectEvent("DELETED", name)
	c.call("GET", "/"+name, nil, http.StatusNotFound)
}

// beginList reads one page. The function it returns reads the rest, and requires the whole to show
// the collection as it was at first.
func (c *collection) beginList() (finish func()) {
	const pageSize = 7
	query := fmt.Sprintf("?limit=%d", pageSize)
	want := append([]object(nil), c.want...)
	page := c.call("GET", query, nil, http.StatusOK)
	return func() {
		for {
			if len(page.Items) != min(pageSize, len(want)) {
				c.t.Fatalf("%s: a page has %d items, with %d to go", c.path, len(page.Items), len(want))
			}
			for i, item := range page.Items {
				c.expectSame("list", item, want[i])
			}
			want = want[len(page.Items):]
			if page.Metadata.Continue == "" {
				break
			}
			page = c.call("GET", query+"&continue="+url.QueryEscape(page.Metadata.Continue), nil, http.StatusOK)
		}
		if len(want) > 0 {
			c.t.Fatalf("%s: the list lacks %+v", c.path, want)
		}
	}
}

func (c *collection) exercise(round string) {
	for i := range 20 {
		c.create(fmt.Sprintf("%s-%02d", round, i))
	}
	finishList := c.beginList()
	c.updateFirst(round)
	c.deleteLast()
	finishList()
}

func TestAPIServerCarriesOnAfterSkiffIsKilled(t *testing.T) {
	if testing.Short() {
		t.Skip("needs kube-apiserver, which tools/test --long installs")
	}
	// With its cache, kube-apiserver leans on watches and progress. Without, every read reaches Skiff.
	for _, cache := range []bool{true, false} {
		t.Run(fmt.Sprint("cache=", cache), func(t *testing.T) {
			skiff := harness.Start(t, harness.Skiffd)
			api := StartAPIServer(t, skiff.URL, fmt.Sprint("--watch-cache=", cache))
			api.Open("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
				json.RawMessage(boatsDefinition), http.StatusCreated)
			api.AwaitStatus("/api/v1/namespaces/default", http.StatusOK)
			collections := []*collection{
				{t: t, api: api, apiVersion: "v1", kind: "ConfigMap", path: "/api/v1/namespaces/default/configmaps"},
				{t: t, api: api, apiVersion: "skiff.test/v1", kind: "Boat", path: "/apis/skiff.test/v1/namespaces/default/boats"},
			}

			var unfinishedLists []func()
			for _, c := range collections {
				c.watch()
				c.exercise("early")
				unfinishedLists = append(unfinishedLists, c.beginList())
			}
			if cache {
				expectListsFromCache(t, api)
			}

			skiff.Kill()
			api.AwaitStatus("/readyz", http.StatusInternalServerError)
			skiff.Restart()
			api.AwaitStatus("/readyz", http.StatusOK)

			// The watches and lists begun before the crash go on.
			for i, c := range collections {
				c.exercise("late")
				unfinishedLists[i]()
			}
			client := skiff.Client()
			for i, prefix := range []string{"/registry/configmaps/default/", "/registry/skiff.test/boats/default/"} {
				stored, err := client.Get(harness.Context(t), prefix, clientv3.WithPrefix())
				if want := len(collections[i].want); err != nil || len(stored.Kvs) != want {
					t.Errorf("%s holds %v, %v; want %d keys", prefix, stored, err, want)
				}
			}
		})
	}
}

// A list whose progress request goes unanswered still succeeds, late. Only a metric tells.
func expectListsFromCache(t *testing.T, api *APIServer) {
	t.Helper()
	metrics, err := io.ReadAll(api.Open("GET", "/metrics", nil, http.StatusOK))
	if err != nil {
		t.Fatal(err)
	}
	for _, resource := range []string{"configmaps", "boats"} {
		served := `apiserver_watch_cache_consistent_read_total\{fallback="false",.*resource="` + resource + `",success="true"\}`
		if !regexp.MustCompile(served).Match(metrics) {
			t.Errorf("no consistent list of %s came from the cache", resource)
		}
	}
}

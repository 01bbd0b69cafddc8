package release

import (
	"bufio"
	"strconv"
	"strings"
	"testing"

	"skiff/tests/harness"
)

// Every route of the gateway in 0.1.0, called in turn on one server. Each call is a line with the
// route and the request, and a line with the status and the reply, or the first of a stream.
const routes010 = `
kv/put {"key":"YQ==","value":"MQ=="}
200 {"header":{"cluster_id":"…","member_id":"…","revision":"2","raft_term":"…"}}
kv/range {"key":"YQ==","rangeEnd":"Yg==","unknown":1}
200 {"kvs":[{"key":"YQ==","create_revision":"2","mod_revision":"2","version":"1","value":"MQ=="}],"count":"1"}
kv/range {}
400 {"error":"etcdserver: key is not provided","code":3,"message":"etcdserver: key is not provided"}
kv/txn {"compare":[{"key":"YQ==","target":"VALUE","value":"MQ=="}],"success":[{"request_put":{"key":"Yg=="}}]}
200 {"succeeded":true,"responses":[{"response_put":{"header":{"revision":"3"}}}]}
kv/deleterange {"key":"Yg=="}
200 {"deleted":"1"}
kv/compaction {"revision":2}
200 {"header":{"revision":"4"}}
watch {"create_request":{"key":"YQ=="}}
200 {"result":{"created":true}}
lease/grant {"ID":7,"TTL":600}
200 {"ID":"7","TTL":"600"}
lease/keepalive {"ID":7}
200 {"result":{"ID":"7","TTL":"600"}}
lease/timetolive {"ID":7}
200 {"ID":"7","TTL":"…","grantedTTL":"600"}
kv/lease/timetolive {"ID":7}
200 {"ID":"7","TTL":"…","grantedTTL":"600"}
lease/leases {}
200 {"leases":[{"ID":"7"}]}
kv/lease/leases {}
200 {"leases":[{"ID":"7"}]}
lock/lock {"name":"bA==","lease":7}
200 {"key":"bC83"}
lock/unlock {"key":"bC83"}
200 {"header":{"revision":"6"}}
election/campaign {"name":"ZQ==","lease":7,"value":"MQ=="}
200 {"leader":{"name":"ZQ==","key":"ZS83","rev":"7","lease":"7"}}
election/proclaim {"leader":{"name":"ZQ==","key":"ZS83","rev":7,"lease":7},"value":"Mg=="}
200 {"header":{"revision":"8"}}
election/leader {"name":"ZQ=="}
200 {"kv":{"value":"Mg=="}}
election/observe {"name":"ZQ=="}
200 {"result":{"kv":{"value":"Mg=="}}}
election/resign {"leader":{"name":"ZQ==","key":"ZS83","rev":7,"lease":7}}
200 {"header":{"revision":"9"}}
lease/revoke {"ID":7}
200 {"header":{"revision":"9"}}
kv/lease/revoke {"ID":7}
404 {"code":5,"message":"etcdserver: requested lease not found"}
cluster/member/list {}
200 {"members":[{"ID":"10276657743932975437","name":"default","peerURLs":["http://localhost:2380"],"clientURLs":["…"]}]}
cluster/member/update {"ID":"10276657743932975437","peerURLs":["http://peer.invalid:1"]}
200 {"members":[{"peerURLs":["http://peer.invalid:1"]}]}
cluster/member/add {"peerURLs":["http://peer.invalid:2"]}
400 {"code":9}
cluster/member/remove {"ID":1}
404 {"code":5}
cluster/member/promote {"ID":1}
404 {"code":5}
maintenance/alarm {}
200 {"header":{"revision":"9"}}
maintenance/status {}
200 {"version":"…","dbSize":"…","leader":"10276657743932975437"}
maintenance/defragment {}
200 {}
maintenance/hash {}
200 {"hash":"…"}
maintenance/hashkv {}
200 {"hash":"…","compact_revision":"2"}
maintenance/snapshot {}
200 {"result":{"blob":"…"}}
maintenance/transfer-leadership {"targetID":"10276657743932975437"}
200 {}
maintenance/downgrade {"version":"3.6"}
400 {"code":9}
skiff/machine-id/acquire {"namespace":"n","instance":"i","stable":true,"machine_bits":4,"safe_guard_ms":1000,"reserved_until":5}
200 {"lease":{"namespace":"n","instance":"i","stable":true,"renewed_at":"…","reserved_until":"5","version":"…"}}
skiff/machine-id/reclaim {"namespace":"n","instance":"i"}
200 {"lease":{"watermark":"…"}}
skiff/machine-id/renew {"namespace":"n","instance":"i"}
200 {"lease":{"instance":"i"}}
skiff/machine-id/release {"namespace":"n","instance":"i","watermark":"9000000000000"}
200 {"lease":{"watermark":"9000000000000","released_at":"…"}}
skiff/machine-id/evict {"namespace":"n","instance":"i"}
200 {"lease":{"released_at":"…"}}
skiff/machine-id/list {}
200 {"leases":[{"namespace":"n"}]}
auth/role/add {"name":"r"}
200 {"header":"…"}
auth/role/grant {"name":"r","perm":{"permType":"WRITE","key":"YQ=="}}
200 {"header":"…"}
auth/role/get {"role":"r"}
200 {"perm":[{"permType":"WRITE","key":"YQ=="}]}
auth/role/list {}
200 {"roles":["r"]}
auth/role/revoke {"role":"r","key":"YQ=="}
200 {"header":"…"}
auth/user/add {"name":"u","password":"p"}
200 {"header":"…"}
auth/user/grant {"user":"u","role":"r"}
200 {"header":"…"}
auth/user/get {"name":"u"}
200 {"roles":["r"]}
auth/user/list {}
200 {"users":["u"]}
auth/user/revoke {"name":"u","role":"r"}
200 {"header":"…"}
auth/user/delete {"name":"u"}
200 {"header":"…"}
auth/role/delete {"role":"r"}
200 {"header":"…"}
auth/user/add {"name":"root","password":"p"}
200 {"header":"…"}
auth/user/changepw {"name":"root","password":"sesame"}
200 {"header":"…"}
auth/user/grant {"user":"root","role":"root"}
200 {"header":"…"}
auth/enable {}
200 {"header":"…"}
auth/authenticate {"name":"root","password":"sesame"}
200 {"token":"…"}
auth/status {}
200 {"enabled":true,"authRevision":"…"}
auth/disable {}
200 {"header":"…"}`

func TestEveryGatewayRouteOf010(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"/v3/", "/v3beta/"} {
		server := harness.Start(t, harness.Skiffd, "--bcrypt-cost=4", "--unsafe-no-fsync")
		headers := []string{"Grpc-Metadata-Skiff-Priority", "1"}
		for lines := strings.Split(routes010, "\n")[1:]; len(lines) > 0; lines = lines[2:] {
			route, request, _ := strings.Cut(lines[0], " ")
			status, want, _ := strings.Cut(lines[1], " ")
			response := harness.Send(t, "POST", server.URL+prefix+route, request, headers...)
			got, _ := bufio.NewReader(response.Body).ReadString('\n') // Only a stream ends its lines.
			response.Body.Close()
			harness.Equal(t, prefix+route, strconv.Itoa(response.StatusCode), status)
			matches(t, prefix+route, got, want)
			if route == "auth/authenticate" {
				headers = append(headers, "Authorization", "Bearer "+decode[struct{ Token string }](t, got).Token)
			}
		}
	}
}

func TestEveryProbeOf010(t *testing.T) {
	t.Parallel()
	metrics := harness.FreeURL(t)
	server := harness.Start(t, harness.Skiffd, "--listen-metrics-urls", metrics)
	get := func(url, want string) {
		response := harness.Fetch(t, "GET", url, "")
		harness.Equal(t, url, response.Status, 200)
		matches(t, url, response.Body, want)
	}
	get(server.URL+"/version", `{"etcdserver":"…","etcdcluster":"…"}`)
	for path, want := range map[string]string{
		"/health":                         `{"health":"true","reason":""}`,
		"/health?exclude=NOSPACE":         `{"health":"true","reason":""}`,
		"/livez":                          "ok\n",
		"/livez?verbose":                  "…\n[+]serializable_read ok\n…\nok\n",
		"/livez/serializable_read":        "ok\n",
		"/readyz":                         "ok\n",
		"/readyz?verbose":                 "…\n[+]linearizable_read ok\n…\nok\n",
		"/readyz?exclude=data_corruption": "ok\n",
		"/readyz/data_corruption":         "ok\n",
		"/readyz/serializable_read":       "ok\n",
		"/readyz/linearizable_read":       "ok\n",
		"/readyz/non_learner":             "ok\n",
		"/metrics":                        "…\netcd_server_has_leader 1\n…\n",
	} {
		get(server.URL+path, want)
		get(metrics+path, want)
	}
}

func TestWithoutTheGatewayNoKeyIsServedAsJSON(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd, "--enable-grpc-gateway=false")
	for _, prefix := range []string{"/v3/", "/v3beta/", "/console/api/"} {
		harness.Equal(t, prefix, harness.Fetch(t, "POST", server.URL+prefix+"kv/range", `{"key":"YQ=="}`, "Skiff-Console", "1").Status, 404)
	}
}

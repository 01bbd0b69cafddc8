package release

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"skiff/tests/harness"
)

// The flags of 0.1.0 that have an effect, or must be given a harmless value. The tests below use the
// others: config-file, version, help and h.
const flags010 = `
name=frozen data-dir=chosen initial-advertise-peer-urls=http://peer.invalid:1 initial-cluster-token=token
initial-cluster=frozen=http://peer.invalid:1 initial-cluster-state=new
discovery= discovery-endpoints= discovery-srv= proxy=off enable-v2=false
listen-client-urls=$GRPC listen-client-http-urls=$HTTP listen-metrics-urls=$METRICS
advertise-client-urls=http://client.invalid:1 enable-grpc-gateway=true cors=http://page.invalid host-whitelist=127.0.0.1
grpc-keepalive-interval=1h grpc-keepalive-timeout=30s max-concurrent-streams=100
cert-file=$CERT key-file=$KEY auto-tls=false self-signed-cert-validity=2 trusted-ca-file=$CA client-cert-auth=true
client-crl-file=$CRL cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 tls-min-version=TLS1.2 tls-max-version=TLS1.3
client-cert-allowed-hostname= client-cert-allowed-cn= auth-token=simple auth-token-ttl=60 bcrypt-cost=4
cache-size=16MiB auto-compaction-mode=revision auto-compaction-retention=1000 quota-backend-bytes=1GiB
max-request-bytes=4KiB max-txn-ops=2 watch-progress-notify-interval=100ms experimental-watch-progress-notify-interval=100ms
election-timeout=4000 heartbeat-interval=200 unsafe-no-fsync=true
admission-reads=11 admission-reads-queue=21 admission-scans=12 admission-scans-queue=22 admission-writes=13
admission-writes-queue=23 admission-liveness=14 admission-liveness-queue=24 admission-timeout=1m admission-memory-bytes=64MiB
metrics=extensive warning-unary-request-duration=1s experimental-warning-unary-request-duration=1s log-level=info debug=false
log-format=json log-outputs=stderr,skiff.log log-output=stderr,skiff.log enable-log-rotation=true
log-rotation-config-json={"maxsize":1,"maxbackups":2}`

// The flags that 0.1.0 accepts and ignores, also with "experimental-" before their names.
const (
	ignoredValues010 = `
backend-batch-interval backend-batch-limit backend-bbolt-freelist-type bootstrap-defrag-threshold-megabytes
client-cert-file client-key-file compact-hash-check-time compaction-batch-limit compaction-sleep-interval
corrupt-check-time discovery-cacert discovery-cert discovery-dial-timeout discovery-fallback
discovery-keepalive-time discovery-keepalive-timeout discovery-key discovery-password discovery-proxy
discovery-request-timeout discovery-srv-name discovery-token discovery-user distributed-tracing-address
distributed-tracing-instance-id distributed-tracing-sampling-rate distributed-tracing-service-name
downgrade-check-time experimental-enable-v2v3 experimental-snapshot-catch-up-entries
experimental-wait-cluster-ready-timeout feature-gates grpc-keepalive-min-time listen-peer-urls
log-package-levels logger max-learners max-snapshots max-wals peer-cert-allowed-cn peer-cert-allowed-hostname
peer-cert-file peer-client-cert-file peer-client-key-file peer-crl-file peer-key-file peer-trusted-ca-file
proxy-dial-timeout proxy-failure-wait proxy-read-timeout proxy-refresh-interval proxy-write-timeout
raft-read-timeout raft-write-timeout snapshot-catchup-entries snapshot-count v2-deprecation wal-dir
warning-apply-duration`

	ignoredSwitches010 = `
discovery-insecure-skip-tls-verify discovery-insecure-transport enable-distributed-tracing enable-pprof
experimental-compact-hash-check-enabled experimental-enable-lease-checkpoint
experimental-enable-lease-checkpoint-persist experimental-initial-corrupt-check
experimental-set-member-localaddr experimental-stop-grpc-service-on-defrag
experimental-txn-mode-write-with-shared-buffer force-new-cluster initial-election-tick-advance memory-mlock
next-cluster-version-compatible peer-auto-tls peer-client-cert-auth peer-skip-client-san-verification pre-vote
socket-reuse-address socket-reuse-port strict-reconfig-check cluster-active-size cluster-remove-delay
cluster-sync-interval config force max-result-buffer max-retry-attempts peer-election-timeout
peer-heartbeat-interval retry-interval snapshot v vv`
)

// skiffdIn runs skiffd in a directory with just the given arguments and variables.
func skiffdIn(t *testing.T, directory string, arguments, variables []string) *harness.Process {
	cmd := exec.Command(harness.Built(t, "skiffd"), arguments...)
	cmd.Dir, cmd.Env = directory, append([]string{}, variables...)
	return harness.Spawn(t, cmd)
}

func TestEveryFlagOf010WorksInEveryForm(t *testing.T) {
	t.Parallel()
	settings := strings.Fields(flags010)
	for _, prefix := range []string{"", "experimental-"} {
		for name := range strings.FieldsSeq(ignoredValues010) {
			settings = append(settings, prefix+name+"=1")
		}
		for name := range strings.FieldsSeq(ignoredSwitches010) {
			settings = append(settings, prefix+name+"=true")
		}
	}
	for _, form := range []string{"flags", "flags with one dash", "variables", "a file", "a file named by a variable"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			directory, authority := t.TempDir(), harness.NewAuthority(t)
			own, revoked := authority.Issue("server"), authority.Issue("revoked")
			crl := filepath.Join(directory, "crl")
			check(t, os.WriteFile(crl, authority.RevocationList(revoked), 0o600))
			server, web, metrics := harness.Prepare(t, harness.Skiffd, harness.SecureURL(t)), harness.FreeURL(t), harness.FreeURL(t)
			fill := strings.NewReplacer("$GRPC", server.URL, "$HTTP", web, "$METRICS", metrics,
				"$CERT", own.CertFile, "$KEY", own.KeyFile, "$CA", authority.CertFile, "$CRL", crl).Replace

			var arguments, variables []string
			var file strings.Builder
			for _, setting := range settings {
				name, value, _ := strings.Cut(fill(setting), "=")
				switch {
				case form == "flags":
					arguments = append(arguments, "--"+name+"="+value)
				case form == "variables":
					variables = append(variables, "ETCD_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="+value)
				case form != "flags with one dash":
					fmt.Fprintf(&file, "%s: '%s'\n", name, value)
				case value == "true":
					arguments = append(arguments, "-"+name)
				case value == "false":
					arguments = append(arguments, "-"+name+"=false")
				default:
					arguments = append(arguments, "-"+name, value)
				}
			}
			check(t, os.WriteFile(filepath.Join(directory, "skiff.yml"), []byte(file.String()), 0o600))
			switch form {
			case "a file":
				arguments = []string{"--config-file", "skiff.yml"}
			case "a file named by a variable":
				variables = []string{"ETCD_CONFIG_FILE=skiff.yml"}
			}
			server.Process = skiffdIn(t, directory, arguments, variables)
			server.Await(harness.Skiffd.Ready)
			if regexp.MustCompile(`unknown (key|variable)`).MatchString(server.Stderr.String()) {
				t.Errorf("a setting is no longer known:\n%s", &server.Stderr)
			}

			user := authority.Issue("user")
			server.TLS = authority.ClientConfig(user)
			hasTheSettings(t, server, web, metrics)
			matches(t, "the budgets", server.Skiffctl("status", "-w", "json", "--cacert", authority.CertFile,
				"--cert", user.CertFile, "--key", user.KeyFile, "--command-timeout=1m").Succeed(),
				`{"admission":[{"capacity":11},{"capacity":12},{"capacity":13},{"capacity":14}]}`)
			for name, config := range map[string]*tls.Config{"no": authority.ClientConfig(), "a revoked": authority.ClientConfig(revoked)} {
				transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}
				if response, err := (&http.Client{Transport: transport}).Get(server.URL + "/version"); err == nil {
					response.Body.Close()
					t.Errorf("a client with %s certificate got in", name)
				}
			}
			server.Stop()
			for _, name := range []string{"chosen/FORMAT", "skiff.log"} {
				_, err := os.Stat(filepath.Join(directory, name))
				check(t, err)
			}
		})
	}
}

// hasTheSettings checks the effects of flags010 that a client can see.
func hasTheSettings(t *testing.T, server *harness.Server, web, metrics string) {
	client, ctx := server.Client(), harness.Context(t)
	members, err := client.MemberList(ctx)
	check(t, err)
	member := members.Members[0]
	harness.Equal(t, "the member", fmt.Sprintf("%x %s %s %s", member.ID, member.Name, member.PeerURLs, member.ClientURLs),
		"8f65ceab4fb074d frozen [http://peer.invalid:1] [http://client.invalid:1]")
	lease, err := client.Grant(ctx, 1)
	check(t, err)
	harness.Equal(t, "the shortest lease", lease.TTL, 6)
	_, err = client.Put(ctx, "a", strings.Repeat("v", 5000))
	harness.Equal(t, "a large put", err, rpctypes.ErrRequestTooLarge)
	_, err = client.Txn(ctx).Then(clientv3.OpGet("a"), clientv3.OpGet("b"), clientv3.OpGet("c")).Commit()
	harness.Equal(t, "a long transaction", err, rpctypes.ErrTooManyOps)
	progress := <-client.Watch(ctx, "a", clientv3.WithProgressNotify())
	harness.Equal(t, "a report of progress", progress.IsProgressNotify(), true)

	reply := harness.Fetch(t, "POST", web+"/v3/kv/range", `{"key":"YQ=="}`, "Origin", "http://page.invalid")
	harness.Equal(t, "the gateway", fmt.Sprint(reply.Status, " ", reply.Header.Get("Access-Control-Allow-Origin")), "200 http://page.invalid")
	harness.Equal(t, "another host", harness.Fetch(t, "GET", web+"/version", "", "Host", "other.invalid").Status, 421)
	contains(t, harness.Fetch(t, "GET", metrics+"/metrics", "").Body, "grpc_server_handling_seconds_bucket")
	status, err := client.Status(ctx, server.URL)
	check(t, err)
	harness.Equal(t, "the quota", status.DbSizeQuota, 1<<30)
}

func TestTheCommandsOfSkiffd010(t *testing.T) {
	t.Parallel()
	matches(t, "--version", harness.Run(t, "skiffd", "--version").Succeed(), "skiffd …\netcd Version: …\n…\n")
	for _, flag := range []string{"--help", "-h"} {
		contains(t, harness.Run(t, "skiffd", flag).Succeed(), "--data-dir")
	}
	harness.Equal(t, "the exit code for a mistake", harness.Run(t, "skiffd", "--no-such-flag").Wait(), 2)
}

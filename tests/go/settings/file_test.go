package settings

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"skiff/tests/harness"
)

const common = `listen-client-urls: $URL
advertise-client-urls: $URL
listen-peer-urls: $PEER
heartbeat-interval: 10
election-timeout: 50
unsafe-no-fsync: true
`

// Each file must put the data in "chosen".
func TestFilesAreReadAlike(t *testing.T) {
	t.Parallel()
	noted := common + "# note\ndata-dir: chosen\n"
	for name, file := range map[string]string{
		"CR":                  strings.ReplaceAll(noted, "\n", "\r"),
		"CR after a comment":  common + "# note\rdata-dir: chosen\r",
		"NEL":                 strings.ReplaceAll(noted, "\n", "\u0085"),
		"Unicode's line ends": common + "# note\u2028data-dir: chosen\u2029name: a\n",
		"JSON":                `{"` + strings.NewReplacer(": $URL\n", `":"$URL","`, ": $PEER\n", `":"$PEER","`, ": ", `":`, "\n", `,"`).Replace(common) + `data-dir":"chosen"}`,
		"a folded value":      "%YAML 1.1\n---\n" + common + "data-dir: >-\n  chosen\n...\n",
		"tags and escapes":    common + "name: !!str null\ndata-dir: !!binary Y2hvc2Vu\ninitial-cluster-token: \"\\x41\\u00e9\"\n",
		"a repeated key":      common + "data-dir: other\ndata-dir: chosen\nmax-txn-ops: many\nmax-txn-ops: 5\n",
		"a repeated section":  noted + "client-transport-security:\n  cert-file:\n  auto-tls: false\nclient-transport-security:\n  key-file:\n",
		"a repeated anchor":   common + "x: &a other\ny: &a chosen\ndata-dir: *a\n",
		"several merges":      common + "x: &x {data-dir: chosen}\nz: &z {data-dir: other}\n<<: [*x, *z]\n",
		"a key after a merge": common + "<<: {data-dir: other}\ndata-dir: chosen\n",
		"numbers and switches": noted + "max-txn-ops: 0o200\nquota-backend-bytes: 8_589.934592e+06\ngrpc-keepalive-interval: 0x7_0000_0000\n" +
			"auto-compaction-retention: '1'\nenable-grpc-gateway: Y\nclient-transport-security: {auto-tls: OFF, client-cert-auth: n}\n",
	} {
		onBoth(t, name, func(t *testing.T, program harness.Program) {
			run := try(t, program, file)
			run.expect(t, true)
			_, err := os.Stat(filepath.Join(run.dir, "chosen"))
			check(t, err)
		})
	}
}

func TestAnEmptyFileIsWarnedOf(t *testing.T) {
	t.Parallel()
	// The defaults would listen on etcd's own port, so a file in the way ends the start before that.
	dir := t.TempDir()
	for _, name := range []string{"etcd.yml", "default.skiff"} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	cmd := exec.Command(harness.Built(t, "skiffd"), "--config-file=etcd.yml")
	cmd.Dir = dir
	harness.Spawn(t, cmd).Fail("the configuration file sets nothing", "default.skiff")
}

func TestTheSameFilesStartBoth(t *testing.T) {
	t.Parallel()
	const tls = "listen-client-urls: https://$ADDRESS\nclient-transport-security:\n  cert-file: $CERT\n  key-file: $KEY\n  trusted-ca-file: $CA\n"
	for want, files := range map[verdict][]string{
		both: {
			tls + "ClientTLSInfo: {CRLFile: ''}\ntls-min-version: TLS1.3",
			tls + "client-transport-security:\n  cert-file: $CERT\n  key-file: $KEY",
			"backup-dir: /elsewhere",
		},
		neither: {
			"name: 'open", "name: *nowhere", "name: [a]", "name: a\x00", "max-txn-ops: 1.5", "<<: 5", "\tname: a",
			tls + "  allowed-cn: [a]\n  allowed-hostname: [a]",
			"a: &a [x, x, x, x, x, x, x, x, x]\nb: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a]\nc: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b]\n" +
				"d: &d [*c, *c, *c, *c, *c, *c, *c, *c, *c]\ne: &e [*d, *d, *d, *d, *d, *d, *d, *d, *d]\nf: [*e, *e, *e, *e, *e, *e, *e, *e, *e]",
		},
		onlyEtcd: {
			"---\ndata-dir: other",
			"datadir: other",
			tls + "client-cert-allowed-hostnam: a",
			"tls-min-versoin: TLS1.3",
			"<<: {client-transport-security: {trusted-ca-file: '$CA'}}\nclient-transport-security: {auto-tls: true}",
			"backup-too: /elsewhere",
			"max-txn-ops: many\nmax-txn-ops:",
			tls + "  trusted-ca: $CA",
			tls + "ClientTLSInfo: {CRLFile: absent}",
		},
		onlySkiff: {"grpc-keepalive-interval: 5s", "max-txn-ops: '5'", "cors: [a]", "auto-compaction-retention: 1", "# caf\xe9", "name: a\x01"},
	} {
		for _, file := range files {
			onBoth(t, strings.TrimPrefix(file, tls), func(t *testing.T, program harness.Program) {
				try(t, program, common+file+"\n").expect(t, want.of(program))
			})
		}
	}
}

package release

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"skiff/tests/harness"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func startWithFile(t *testing.T, url, file string) *harness.Server {
	t.Helper()
	server, directory := harness.Prepare(t, harness.Skiffd, url), t.TempDir()
	check(t, os.WriteFile(filepath.Join(directory, "skiff.yml"), []byte(file), 0o600))
	server.Process = skiffdIn(t, directory, []string{"--config-file=skiff.yml"}, nil)
	server.Await(harness.Skiffd.Ready)
	server.DataDir = directory
	return server
}

// To 0.1.0, each of these files says that the data is in "chosen".
func TestFilesKeepTheMeaningThat010GaveThem(t *testing.T) {
	t.Parallel()
	const (
		start = "listen-client-urls: http://127.0.0.1:0\nunsafe-no-fsync: true\n"
		plain = start + "data-dir: chosen\n"
	)
	for name, file := range map[string]string{
		"CRLF":                    strings.ReplaceAll(plain, "\n", "\r\n"),
		"a byte-order mark":       "\ufeff" + plain,
		"UTF-16":                  inUTF16(binary.LittleEndian, "\ufeff"+plain),
		"UTF-16 without a mark":   inUTF16(binary.BigEndian, plain),
		"Latin-1":                 "# caf\xe9 \xe9\xa0x \xff\n" + plain + "initial-cluster-token: caf\xe9",
		"control characters":      "# \x1b[0m \u0093\n" + plain + "\f\n",
		"the end of a DOS file":   plain + "\x1a",
		"JSON":                    "{\n\t\"listen-client-urls\":\"http://127.0.0.1:0\",\n\t\"data-dir\":\"chosen\",\n}\n\t\n",
		"tabs":                    "\ufeff# é€\r\n" + start + "data-dir:\t'chosen'\t# a\n\t\n\t# b\ncors:\n-\ta\n- \tb\n",
		"empty documents":         "%YAML 1.2\n---\n---\n" + plain + "---\n# a\n...\n",
		"anchors":                 start + "x: &a other\ny: &a chosen\ndata-dir: *a\n",
		"punctuation in anchors":  start + "x: &a.b/c chosen\ny: &a_b_c other\ndata-dir: *a.b/c\n",
		"a merge":                 start + "x: &x {data-dir: chosen}\n<<: *x\n",
		"a merge before a key":    start + "<<: {data-dir: other}\ndata-dir: chosen\n",
		"a merge after a key":     plain + "<<: {data-dir: other}\n",
		"a merge and a blank key": start + "<<: {data-dir: chosen}\ndata-dir:\n",
		"two merges":              start + "<<: {data-dir: chosen}\n<<: {data-dir: other}\n",
		"a repeated key":          start + "data-dir: other\nDATA-DIR: chosen\n",
		"a repeated key is blank": plain + "data-dir:\ndata-dir: ''\n",
		"switches":                plain + "debug: off\nenable-v2: No\nauto-tls: N\nenable-grpc-gateway: ON\nenable-log-rotation: 'false'\n",
		"numbers":                 plain + "max-txn-ops: '5'\nbcrypt-cost: 0x4\nquota-backend-bytes: 8e+09\ngrpc-keepalive-timeout: 20000000000\n",
		"nulls":                   plain + "name: ~\ncors: null\nmax-txn-ops:\nclient-transport-security:\nsocket-options: {reuse-port:, reuse-address:}\n",
		"lists":                   plain + "cors: [http://a:1, 'b',]\nhost-whitelist: [localhost, ::1]\nlog-outputs:\n- stderr\ncipher-suites: []\n",
		"escapes":                 start + `data-dir: "\x63hosen"` + "\n" + `name: "it\'s a\/b"` + "\n",
		"keys for other programs": plain + "mine: {a: [b]}\nbackup: true\nbackup-dir: /elsewhere\nrestore: no\ntls-version: 1\nversion: 3\n",
		"the sections for a peer": plain + "peer-transport-security: {cert-file: a, allowed-cn: [b]}\ndiscovery-config: {discovery-token: c}\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := os.Stat(filepath.Join(startWithFile(t, "", file).DataDir, "chosen/FORMAT"))
			check(t, err)
		})
	}
}

func TestUnusualValuesInAFileAreKeptAsWritten(t *testing.T) {
	t.Parallel()
	url := harness.FreeURL(t)
	server := startWithFile(t, url, "listen-client-urls: "+url+"\ndata-dir: caf\xe9\ncors: [a, ::1]\nname: \"it\\'s\"\n")
	_, err := os.Stat(filepath.Join(server.DataDir, "caf\xe9/FORMAT"))
	check(t, err)
	reply := harness.Fetch(t, "POST", url+"/v3/cluster/member/list", "{}", "Origin", "::1")
	matches(t, "the members", reply.Body, `{"members":[{"name":"it's"}]}`)
	harness.Equal(t, "the origin", reply.Header.Get("Access-Control-Allow-Origin"), "::1")
}

func TestRepeatedSectionsAreJoined(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	own := authority.Issue("server")
	for _, first := range []string{"client-transport-security: {trusted-ca-file: '%s'}", "<<: {client-transport-security: {trusted-ca-file: '%s'}}"} {
		url := harness.SecureURL(t)
		server := startWithFile(t, url, fmt.Sprintf(first+"\nlisten-client-urls: %s\nclient-transport-security:\n  cert-file: %s\n  key-file: %s\n",
			authority.CertFile, url, own.CertFile, own.KeyFile))
		server.TLS = authority.ClientConfig(authority.Issue("user"))
		harness.Put(t, server.Client(), "a", "b")
		stranger := http.Client{Transport: &http.Transport{TLSClientConfig: authority.ClientConfig()}}
		if response, err := stranger.Get(url + "/version"); err == nil {
			response.Body.Close()
			t.Errorf("%s: a client without a certificate got in", first)
		}
	}
}

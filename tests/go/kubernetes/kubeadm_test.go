package kubernetes

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"skiff/tests/harness"
)

// kubeadm will not take loopback as the node's address, so that is one reserved for documentation,
// which reaches only the certificates and the peer flags. Whatever is listened on or dialled is
// moved to free loopback ports. With the version given, kubeadm needs no network.
const kubeadmConfig = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.1}
nodeRegistration: {name: node, criSocket: "unix://%[1]s/unused.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.0
certificatesDir: "%[1]s/pki"
etcd:
  local:
    dataDir: "%[1]s/data"
    extraArgs:
    - {name: listen-client-urls, value: "%[2]s,%[3]s"}
    - {name: advertise-client-urls, value: "%[3]s"}
    - {name: listen-metrics-urls, value: "%[4]s"}
`

// kubeadmEtcd has kubeadm write certificates into dir/pki, and returns the container it would run.
func kubeadmEtcd(t *testing.T, dir string, clientURLs [2]string) corev1.Container {
	t.Helper()
	config := filepath.Join(dir, "kubeadm.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, kubeadmConfig, dir, clientURLs[0], clientURLs[1], harness.FreeURL(t)), 0o600))
	for _, phase := range []string{
		"certs etcd-ca", "certs etcd-server", "certs etcd-peer", "certs apiserver-etcd-client",
		"etcd local --dry-run", // Or the manifest would go to /etc/kubernetes.
	} {
		cmd := exec.Command(harness.Built(t, "kubeadm"), append(strings.Fields("init phase "+phase), "--config", config)...)
		cmd.Env = []string{"KUBEADM_INIT_DRYRUN_DIR=" + dir}
		harness.Spawn(t, cmd).Succeed()
	}
	manifest, err := os.ReadFile(filepath.Join(dir, "etcd.yaml"))
	must(t, err)
	var pod corev1.Pod
	must(t, yaml.Unmarshal(manifest, &pod))
	return pod.Spec.Containers[0]
}

func get(config *tls.Config, url string) (string, error) {
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
	reply, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return fmt.Sprint(reply.StatusCode, " ", string(body)), err
}

func TestKubeadmsArgumentsAndCertificates(t *testing.T) {
	if testing.Short() {
		t.Skip("needs kubeadm and kube-apiserver, which tools/test --long installs")
	}
	dir := t.TempDir()
	var urls [2]string
	for i := range urls {
		urls[i] = strings.Replace(harness.FreeURL(t), "http", "https", 1)
	}
	container := kubeadmEtcd(t, dir, urls)
	t.Log("kubeadm runs: ", container.Command)
	skiff := harness.Spawn(t, exec.Command(harness.Built(t, "skiffd"), container.Command[1:]...))
	skiff.Await(harness.Skiffd.Ready)
	if strings.Contains(skiff.Stderr.String(), `"level":"warn"`) {
		t.Errorf("the arguments drew a warning:\n%s", &skiff.Stderr)
	}

	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		request := probe.HTTPGet
		url := fmt.Sprintf("%s://%s:%d%s", request.Scheme, request.Host, container.Ports[0].ContainerPort, request.Path)
		if request.Host != "127.0.0.1" || request.Port.String() != container.Ports[0].Name {
			t.Fatalf("the probe is aimed elsewhere: %v", request)
		}
		if answer, err := get(nil, url); answer != "200 ok\n" {
			t.Errorf("%s answered %q, %v", url, answer, err)
		}
	}

	authority := filepath.Join(dir, "pki/etcd/ca.crt")
	certificate, key := filepath.Join(dir, "pki/apiserver-etcd-client.crt"), filepath.Join(dir, "pki/apiserver-etcd-client.key")
	anonymous := &tls.Config{RootCAs: x509.NewCertPool()}
	pem, err := os.ReadFile(authority)
	must(t, err)
	anonymous.RootCAs.AppendCertsFromPEM(pem)
	pair, err := tls.LoadX509KeyPair(certificate, key)
	must(t, err)
	mutual := &tls.Config{RootCAs: anonymous.RootCAs, Certificates: []tls.Certificate{pair}}
	for _, url := range urls {
		if answer, err := get(mutual, url+"/version"); !strings.HasPrefix(answer, `200 {"etcdserver":"3.7.`) {
			t.Errorf("%s/version answered %q, %v", url, answer, err)
		}
		if answer, err := get(anonymous, url+"/version"); err == nil {
			t.Errorf("%s answered a client without a certificate: %q", url, answer)
		}
	}

	api := StartAPIServer(t, urls[0], "--etcd-cafile="+authority, "--etcd-certfile="+certificate, "--etcd-keyfile="+key)
	api.Open("POST", "/api/v1/namespaces", map[string]any{"metadata": map[string]string{"name": "harbour"}}, http.StatusCreated)
	client, err := clientv3.New(clientv3.Config{Endpoints: urls[1:], TLS: mutual, Logger: zap.NewNop()})
	must(t, err)
	defer client.Close()
	stored, err := client.Get(harness.Context(t), "/registry/namespaces/harbour")
	must(t, err)
	if stored.Count != 1 {
		t.Errorf("the namespace is not in the store: %v", stored)
	}
	skiff.Signal(syscall.SIGTERM)
	skiff.Succeed()
}

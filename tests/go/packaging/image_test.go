package packaging

import (
	"crypto/x509"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"skiff/tests/harness"
	"skiff/tests/kubernetes"
)

// unpackImage does what a container engine would, and returns the image's own command too.
func unpackImage(t *testing.T) (*root, []string) {
	image := made(t, "skiff-%s-image-"+runtime.GOARCH+".tar")
	layout, bundle := t.TempDir(), filepath.Join(t.TempDir(), "bundle")
	run(t, "tar", "--extract", "--file", image, "--directory", layout)
	run(t, "umoci", "unpack", "--rootless", "--image", layout+":"+version(t), bundle)
	var config struct {
		Process struct {
			Args, Env []string
			Cwd       string
		}
	}
	check(t, json.Unmarshal([]byte(readFile(t, filepath.Join(bundle, "config.json"))), &config))
	return &root{t: t, path: filepath.Join(bundle, "rootfs"), workingDir: config.Process.Cwd, env: config.Process.Env},
		config.Process.Args
}

func TestTheImageIsBothAnOCIArchiveAndADockerArchive(t *testing.T) {
	forEachArchitecture(t, func(t *testing.T, architecture string) {
		image := made(t, "skiff-%s-image-"+architecture+".tar")
		for _, source := range []string{"oci-archive:" + image, "docker-archive:" + image + ":localhost/skiff:" + version(t)} {
			harness.Contains(t, run(t, "skopeo", "inspect", source), `"Architecture": "`+architecture+`"`)
			run(t, "skopeo", "--insecure-policy", "copy", source, "dir:"+t.TempDir()) // It checks every digest.
		}
	})
}

func TestTheImageServesWithItsOwnCommandAndTrustsPublicAuthorities(t *testing.T) {
	r, command := unpackImage(t)
	server := r.serve(append(command, "--backup-to", "/archive")...)
	r.start("skiffctl", "put", "a", "b").Succeed()
	stop(server)
	r.read("var/lib/etcd/default.skiff/FORMAT")
	r.start("skiffctl", "backup", "restore", "/archive", "--snapshot", "/tmp/saved.db").Succeed() // It needs /var/tmp.

	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM([]byte(r.read("etc/ssl/certs/ca-certificates.crt")))
	// Amazon's S3 has its certificates from this one.
	amazon := readFile(t, "/usr/share/ca-certificates/mozilla/Amazon_Root_CA_1.crt")
	with := authorities.Clone()
	if !with.AppendCertsFromPEM([]byte(amazon)) || !with.Equal(authorities) {
		t.Error("the image does not trust Amazon's authority")
	}
}

func TestTheImageTakesMilvusSettingsAndHealthCheck(t *testing.T) {
	r, _ := unpackImage(t)
	r.env = append(r.env, "ETCD_AUTO_COMPACTION_MODE=revision", "ETCD_AUTO_COMPACTION_RETENTION=1000",
		"ETCD_QUOTA_BACKEND_BYTES=4294967296", "ETCD_SNAPSHOT_COUNT=50000")
	check(t, os.Mkdir(filepath.Join(r.path, "etcd"), 0o755)) // The volume.
	r.start("etcdctl", "endpoint", "health", "--command-timeout", "1s").Fail()

	server := r.serve(strings.Fields("etcd -advertise-client-urls=http://etcd:2379 -listen-client-urls http://0.0.0.0:2379 --data-dir /etcd")...)
	r.start("etcdctl", "endpoint", "health").Succeed()
	run(t, "etcdctl", "--endpoints", outerAddress+":2379", "put", "a", "b")
	stop(server)
	r.read("etcd/FORMAT")
}

func TestTheImageTakesBitnamiSettingsWithADataDirectory(t *testing.T) {
	r, command := unpackImage(t)
	r.env = append(r.env, "ETCD_ENABLE_V2=true", "ALLOW_NONE_AUTHENTICATION=yes", "ETCD_DATA_DIR=/bitnami/etcd/data",
		"ETCD_ADVERTISE_CLIENT_URLS=http://etcd:2379", "ETCD_LISTEN_CLIENT_URLS=http://0.0.0.0:2379")
	check(t, os.MkdirAll(filepath.Join(r.path, "bitnami/etcd"), 0o755)) // The volume.
	server := r.serve(command...)
	const url = "http://" + outerAddress + ":2379"
	harness.Contains(t, harness.Fetch(t, "GET", url+"/version", "").Body, `"etcdcluster":"3.7`)
	harness.Equal(t, "a put", harness.Fetch(t, "POST", url+"/v3/kv/put", `{"key": "YQ=="}`).Status, 200)
	stop(server)
	r.read("bitnami/etcd/data/FORMAT")
}

func TestTheImportThatARefusalSuggestsStaysOnTheVolume(t *testing.T) {
	r, _ := unpackImage(t)
	etcd := harness.Start(t, harness.Etcd)
	etcd.Etcdctl("put", "a", "b").Succeed()
	etcd.Signal(syscall.SIGTERM)
	etcd.Wait()
	volume := filepath.Join(r.path, "etcd")
	check(t, os.Mkdir(volume, 0o755))
	check(t, syscall.Mount(etcd.DataDir, volume, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { check(t, syscall.Unmount(volume, syscall.MNT_DETACH)) })

	const suggestion = "skiffctl snapshot restore /etcd/member/snap/db --data-dir /etcd/skiff"
	r.start("etcd", "--data-dir", "/etcd").Fail(suggestion)
	r.start(strings.Fields(suggestion)...).Succeed()
	r.serve("etcd", "--data-dir", "/etcd/skiff")
	harness.Equal(t, "the value", r.start("etcdctl", "get", "a").Succeed(), "a\nb\n")
}

// With the version given, kubeadm needs no network.
const kubeadmConfig = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: ` + outerAddress + `}
nodeRegistration: {name: node, criSocket: "unix:///unused.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.0
`

func TestTheImageRunsKubeadmsStaticPodUnchanged(t *testing.T) {
	r, _ := unpackImage(t)
	// The pod mounts each of the host's folders at the same path, so kubeadm writes into the image.
	r.write("kubeadm.yaml", kubeadmConfig)
	for _, phase := range []string{"certs etcd-ca", "certs etcd-server", "certs etcd-peer", "certs apiserver-etcd-client", "etcd local"} {
		cmd := exec.Command(harness.Built(t, "kubeadm"), strings.Fields("--rootfs "+r.path+" init phase "+phase+" --config /kubeadm.yaml")...)
		harness.Spawn(t, cmd).Succeed()
	}
	var pod corev1.Pod
	check(t, yaml.Unmarshal([]byte(r.read("etc/kubernetes/manifests/etcd.yaml")), &pod))
	container := pod.Spec.Containers[0]

	server := r.serve(container.Command...)
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		harness.Equal(t, probe.HTTPGet.Path, harness.Fetch(t, "GET", "http://127.0.0.1:2381"+probe.HTTPGet.Path, "").Body, "ok\n")
	}
	pki := filepath.Join(r.path, "etc/kubernetes/pki")
	api := kubernetes.StartAPIServer(t, "https://127.0.0.1:2379", "--etcd-cafile="+pki+"/etcd/ca.crt",
		"--etcd-certfile="+pki+"/apiserver-etcd-client.crt", "--etcd-keyfile="+pki+"/apiserver-etcd-client.key")
	api.Open("POST", "/api/v1/namespaces", map[string]any{"metadata": map[string]string{"name": "harbour"}}, http.StatusCreated)

	// As an administrator would with kubectl exec.
	harness.Contains(t, r.start(strings.Fields("etcdctl --endpoints https://"+outerAddress+":2379 --cacert /etc/kubernetes/pki/etcd/ca.crt "+
		"--cert /etc/kubernetes/pki/etcd/server.crt --key /etc/kubernetes/pki/etcd/server.key "+
		"get --prefix --keys-only /registry/namespaces/")...).Succeed(), "harbour")
	stop(server)
	r.read("var/lib/etcd/FORMAT")
}

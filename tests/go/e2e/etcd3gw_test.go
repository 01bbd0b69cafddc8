package e2e

import (
	"os/exec"
	"testing"

	"skiff/tests/harness"
)

func TestEtcd3gw(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	// The system's packages are not seen by any other Python that may be on the PATH.
	command := exec.Command("/usr/bin/python3", "../../python/etcd3gw_test.py", "--verbose")
	command.Env = []string{"ETCD_URL=" + server.URL}
	tests := harness.Spawn(t, command)
	tests.Succeed()
	t.Log(&tests.Stderr)
}

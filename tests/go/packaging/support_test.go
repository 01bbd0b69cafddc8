// Package packaging tests what tools/package made. Its programs run in roots of their own, on a
// network of their own, so they use their default ports.
package packaging

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"skiff/tests/harness"
)

const (
	defaultURL = "http://127.0.0.1:2379"
	// The machine's address as others see it. It is one reserved for documentation.
	outerAddress = "192.0.2.1"
)

var check = harness.Check

// TestMain runs the tests again in new namespaces, where any user may chroot and listen on any port.
func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() || os.Getenv("SKIFF_TEST_ISOLATED") != "" {
		os.Exit(m.Run())
	}
	unshare, err := exec.LookPath("unshare")
	if err == nil {
		err = syscall.Exec(unshare, append([]string{"unshare", "--map-root-user", "--net", "--mount",
			"sh", "-c", "ip link set lo up && ip address add " + outerAddress + ` dev lo && exec "$@"`, "-"}, os.Args...), append(os.Environ(), "SKIFF_TEST_ISOLATED=1"))
	}
	panic(err)
}

func version(t *testing.T) string {
	return strings.Fields(harness.Run(t, "skiffctl", "--version").Succeed())[1]
}

// made returns the path of a file that tools/package made. Its name has the version for %s.
func made(t *testing.T, name string) string {
	if testing.Short() {
		t.Skip("needs tools/package, which tools/test --long runs")
	}
	return filepath.Join(harness.Root(), "build", fmt.Sprintf(name, version(t)))
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return harness.Spawn(t, exec.Command(program, args...)).Succeed()
}

// root is a directory that programs see as the whole file system.
type root struct {
	t          *testing.T
	path       string
	workingDir string
	env        []string
	emulator   []string // What goes before each command.
}

func (r *root) write(path, text string) {
	r.t.Helper()
	path = filepath.Join(r.path, path)
	check(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(r.t, os.WriteFile(path, []byte(text), 0o755))
}

func (r *root) read(path string) string {
	r.t.Helper()
	return readFile(r.t, filepath.Join(r.path, path))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

// start runs a command as a container's is run: as process 1, with only the root's variables.
func (r *root) start(command ...string) *harness.Process {
	r.t.Helper()
	command = slices.Concat(r.emulator, command)
	program := command[0]
	for _, setting := range r.env {
		if directory, ok := strings.CutPrefix(setting, "PATH="); ok && !filepath.IsAbs(program) {
			program = filepath.Join(directory, program)
		}
	}
	return harness.Spawn(r.t, &exec.Cmd{Path: program, Args: command, Dir: r.workingDir, Env: append([]string{}, r.env...),
		SysProcAttr: &syscall.SysProcAttr{Chroot: r.path, Cloneflags: syscall.CLONE_NEWPID}})
}

func (r *root) serve(command ...string) *harness.Process {
	r.t.Helper()
	server := r.start(command...)
	server.Await(harness.Skiffd.Ready)
	return server
}

func stop(server *harness.Process) {
	server.Signal(syscall.SIGTERM)
	server.Succeed()
}

// unpackArchive returns the folder that is in the archive.
func unpackArchive(t *testing.T, architecture string) string {
	archive, directory := made(t, "skiff-%s-linux-"+architecture+".tar.gz"), t.TempDir()
	run(t, "tar", "--extract", "--file", archive, "--directory", directory)
	return filepath.Join(directory, strings.TrimSuffix(filepath.Base(archive), ".tar.gz"))
}

// emptyRoot holds the archive's two programs and nothing else, but for an emulator if they need one.
func emptyRoot(t *testing.T, architecture string) *root {
	folder := unpackArchive(t, architecture)
	r := &root{t: t, path: t.TempDir(), workingDir: "/"}
	for _, program := range []string{"skiffd", "skiffctl"} {
		check(t, os.Rename(filepath.Join(folder, program), filepath.Join(r.path, program)))
	}
	if architecture != runtime.GOARCH {
		machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[architecture]
		r.write("qemu", readFile(t, "/usr/bin/qemu-"+machine+"-static"))
		r.emulator = []string{"/qemu"}
	}
	return r
}

func forEachArchitecture(t *testing.T, test func(t *testing.T, architecture string)) {
	for _, architecture := range []string{"amd64", "arm64"} {
		t.Run(architecture, func(t *testing.T) { test(t, architecture) })
	}
}

package harness

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// Program is a server that takes etcd's flags.
type Program struct {
	Name  string // In build/bin.
	Ready string // What it prints once it serves.
	Peers bool   // Whether it listens for peers, and so needs a second port.
}

var (
	Skiffd = Program{Name: "skiffd", Ready: " is ready on "}
	Etcd   = Program{Name: "etcd", Ready: "serving client traffic", Peers: true}
)

// Server keeps its address and its data across restarts.
type Server struct {
	*Process // The latest run.

	URL     string
	DataDir string
	Flags   []string    // May be changed between runs.
	TLS     *tls.Config // What Client uses.

	t       testing.TB
	program Program
}

// Start runs program on an empty directory, and returns once it serves.
func Start(t testing.TB, program Program, flags ...string) *Server {
	t.Helper()
	return StartAt(t, program, FreeURL(t), flags...)
}

// StartTLS is Start on an https URL. The flags must name a certificate.
func StartTLS(t testing.TB, program Program, client *tls.Config, flags ...string) *Server {
	t.Helper()
	s := StartAt(t, program, strings.Replace(FreeURL(t), "http", "https", 1), flags...)
	s.TLS = client
	return s
}

// StartAt is Start on the given URL.
func StartAt(t testing.TB, program Program, url string, flags ...string) *Server {
	t.Helper()
	if program.Peers {
		// Only the listener moves. The advertised URL, which nobody dials, decides the member's id.
		flags = slices.Concat([]string{"--listen-peer-urls", FreeURL(t)}, flags)
	}
	s := &Server{
		URL:     url,
		DataDir: filepath.Join(t.TempDir(), "data"),
		Flags:   flags,
		t:       t,
		program: program,
	}
	s.Restart()
	return s
}

// Restart runs the server again after Stop or Kill, and returns once it serves.
func (s *Server) Restart() {
	s.t.Helper()
	s.launch()
	s.Await(s.program.Ready)
}

func (s *Server) launch() {
	s.t.Helper()
	run := Spawn(s.t, exec.Command(Built(s.t, s.program.Name), slices.Concat([]string{
		"--data-dir", s.DataDir, "--listen-client-urls", s.URL, "--advertise-client-urls", s.URL,
	}, s.Flags)...))
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("%s logged:\n%s", s.program.Name, &run.Stderr)
		}
	})
	s.Process = run
}

// Stop sends SIGTERM and requires a clean exit.
func (s *Server) Stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	s.Succeed()
}

// Client connects etcd's Go client. It reconnects promptly after a restart.
func (s *Server) Client() *clientv3.Client {
	s.t.Helper()
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{s.URL},
		TLS:       s.TLS,
		Logger:    zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: 200 * time.Millisecond},
			MinConnectTimeout: Patience,
		})},
	})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { client.Close() })
	return client
}

// Etcdctl starts the etcdctl on the PATH against this server.
func (s *Server) Etcdctl(args ...string) *Process {
	s.t.Helper()
	return Spawn(s.t, s.EtcdctlCommand(args...))
}

// EtcdctlCommand is Etcdctl for a caller with more to set up before Spawn.
func (s *Server) EtcdctlCommand(args ...string) *exec.Cmd {
	return exec.Command("etcdctl", slices.Concat([]string{
		"--endpoints", s.URL, "--dial-timeout", Patience.String(), "--command-timeout", Patience.String(),
	}, args)...)
}

// Skiffctl starts skiffctl against this server.
func (s *Server) Skiffctl(args ...string) *Process {
	s.t.Helper()
	return Spawn(s.t, exec.Command(Built(s.t, "skiffctl"), slices.Concat([]string{"--endpoints", s.URL}, args)...))
}

// Context ends with the test, or when Patience runs out.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

var portsGiven sync.Map

// FreeURL returns an unused loopback address. Its port is below those that the kernel hands out,
// so that no outgoing connection can take it while a server is down.
func FreeURL(t testing.TB) string {
	t.Helper()
	for range 100 {
		port := 12000 + rand.IntN(20000)
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		address := fmt.Sprintf("127.0.0.1:%d", port)
		// A child forked meanwhile would hold the socket, and so the port, until its exec.
		syscall.ForkLock.RLock()
		listener, err := net.Listen("tcp", address)
		if err == nil {
			listener.Close()
		}
		syscall.ForkLock.RUnlock()
		if err == nil {
			return "http://" + address
		}
	}
	t.Fatal("found no free port")
	return ""
}

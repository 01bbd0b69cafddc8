package harness

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Bystander keeps short leases alive and asks for /health. It has a process of its own, away from the
// scheduler of the client that makes the load.
type Bystander struct{ *Process }

// StartBystander needs the test's package to have a TestBystander that calls StandBy.
func StartBystander(t testing.TB, server *Server) Bystander {
	t.Helper()
	cmd := exec.Command(os.Args[0], "-test.run=^TestBystander$")
	cmd.Env = []string{"SKIFF_BYSTAND=" + server.URL}
	b := Bystander{Spawn(t, cmd)}
	b.Await("standing by")
	return b
}

// Dismiss gives the longest waits, in milliseconds. It ends the test if any request failed.
func (b Bystander) Dismiss() (renewal, health int) {
	b.t.Helper()
	b.Signal(syscall.SIGTERM)
	_, err := fmt.Sscanf(b.Succeed(), "standing by\n%d %d", &renewal, &health)
	Check(b.t, err)
	return renewal, health
}

// StandBy is the Bystander's side.
func StandBy(t *testing.T) {
	url := os.Getenv("SKIFF_BYSTAND")
	if url == "" {
		t.Skip("other tests run it")
	}
	client, err := clientv3.NewFromURL(url)
	Check(t, err)
	defer client.Close()
	var leases []clientv3.LeaseID
	for range 10 {
		lease, err := client.Grant(Context(t), 3)
		Check(t, err)
		leases = append(leases, lease.ID)
	}
	var longest [2]time.Duration
	stop := Crowd(t, 2, func(member, round int) {
		time.Sleep(20 * time.Millisecond)
		start := time.Now()
		if member == 0 {
			if _, err := client.KeepAliveOnce(t.Context(), leases[round%len(leases)]); err != nil {
				t.Errorf("a renewal: %v", err)
			}
		} else if response, err := http.Get(url + "/health"); err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("/health: %v %v", response, err)
		} else {
			response.Body.Close()
		}
		longest[member] = max(longest[member], time.Since(start))
	})
	ended, cancel := signal.NotifyContext(t.Context(), syscall.SIGTERM)
	defer cancel()
	fmt.Println("standing by")
	<-ended.Done()
	stop()
	fmt.Println(longest[0].Milliseconds(), longest[1].Milliseconds())
}

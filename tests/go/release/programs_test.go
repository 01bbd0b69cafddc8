package release

import (
	"os/exec"
	"path/filepath"
	"testing"

	"skiff/tests/harness"
)

// These run the programs in tests/programs/0.1.0, built against today's headers.

func TestEveryNameInTheHeadersOf010(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(harness.Built(t, "every_name-0.1.0"))
	cmd.Dir = t.TempDir()
	harness.Equal(t, "the output", harness.Spawn(t, cmd).Succeed(), "ok\n")
}

func TestTheClientExamplesOf010(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Skiffd)
	const id = "… is number … of machine 0 at …\n"
	matches(t, "snowflake_ids", harness.Run(t, "snowflake_ids-0.1.0", server.URL).Succeed(), id+id+id)

	work := harness.Watch(t, server.Client(), "/work/")
	leader := harness.Run(t, "leader_election-0.1.0", server.URL, "one")
	leader.Await("one leads\n")
	harness.Equal(t, "who works", string(harness.NextEvents(t, work)[0].Kv.Value), "one")
	server.Skiffctl("del", "/leader/", "--prefix").Succeed()
	harness.Equal(t, "leader_election", leader.Succeed(), "one leads\none no longer leads\n")

	first := harness.Run(t, "service_discovery-0.1.0", server.URL, "a", "a:80")
	first.Await("instances: a:80\n")
	harness.Run(t, "service_discovery-0.1.0", server.URL, "b", "b:80").Await("instances: a:80 b:80\n")
	first.Await("instances: a:80 b:80\n")
}

func TestTheEmbeddingProjectOf010(t *testing.T) {
	t.Parallel()
	prefix, tree := t.TempDir(), t.TempDir()
	for _, arguments := range [][]string{
		{"--install", filepath.Dir(filepath.Dir(harness.Built(t, "skiffd"))), "--prefix", prefix},
		{"-G", "Ninja", "-S", filepath.Join(harness.Root(), "tests/programs/0.1.0/embed"), "-B", tree, "-DCMAKE_PREFIX_PATH=" + prefix},
		{"--build", tree},
	} {
		if output, err := exec.CommandContext(t.Context(), "cmake", arguments...).CombinedOutput(); err != nil {
			t.Fatalf("cmake %v: %v\n%s", arguments, err, output)
		}
	}
	harness.Equal(t, "the output", harness.Spawn(t, exec.Command(filepath.Join(tree, "embed"), filepath.Join(t.TempDir(), "data"))).Succeed(),
		`put at revision 2
transaction succeeded
watched /tour/greeting = hello
watched /tour/greeting = ahoy
watched /tour/visitor = here
watched /tour/visitor expire
machine id 0
`)
}

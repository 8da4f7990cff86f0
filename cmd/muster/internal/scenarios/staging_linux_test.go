package scenarios

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// hiding runs a command in a mount namespace in which the folder projects is empty.
const hiding = `mount -t tmpfs none projects && exec "$@"`

func (l lab) startBlindWorker(name string) *process {
	l.Helper()
	p := l.spawn("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", hiding, "sh",
		"muster", "worker", "--join", "a/worker.token", "--name", name, "--cpus", "2", "--gpu-ids", "", "--cache-dir", l.path("cache-"+name))
	p.keepLog()
	l.until(name+" takes work", func() bool { return l.worker(name).Accepting })
	return p
}

func newBlindLab(t *testing.T) lab {
	l := newLab(t)
	require.NoError(t, os.Mkdir(l.path("projects"), 0o700))
	if _, err := exec.LookPath("unshare"); err != nil {
		t.Skip("unshare is not installed")
	}
	if probe := l.spawn("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", hiding, "sh", "true"); probe.status() != 0 {
		t.Skip("mount namespaces are not permitted: ", probe.stderr())
	}
	return l
}

// clone copies the word count into projects, and gives the path of its workflow file.
func (l lab) clone(name string) string {
	require.NoError(l, os.CopyFS(l.path("projects/"+name), os.DirFS("../../../../docs/examples/word-count")))
	return "projects/" + name + "/pipeline.yaml"
}

func (l lab) requireSameOutputs(name string) {
	l.Helper()
	made, err := filepath.Glob(l.path("projects/local/out/*"))
	require.NoError(l, err)
	require.NotEmpty(l, made)
	for _, path := range append(made, l.path("projects/local/report.tsv")) {
		output, err := filepath.Rel(l.path("projects/local"), path)
		require.NoError(l, err)
		require.FileExists(l, l.path("projects/"+name+"/"+output))
		require.Equal(l, l.read("projects/local/"+output), l.read("projects/"+name+"/"+output), output)
	}
}

func TestTheExamplePipelineGivesTheSameBytesOnWorkersThatCannotSeeIt(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("the example needs python3")
	}
	l := newBlindLab(t)
	l.muster("run", "--local", "-f", l.clone("local"))
	servers := l.startServers(quickTimeout...)
	l.startBlindWorker("w1")
	l.startBlindWorker("w2")

	pipeline := l.clone("staged")
	l.start("run", "-f", pipeline).exits(1).says("--stage")
	l.start("run", "--stage", "-f", pipeline).exits(0)
	l.requireSameOutputs("staged")

	// The leader is destroyed with its disk, and a clean clone still gets the outputs without running anything.
	token := l.read("a/client.token")
	l.write("client.token", token)
	servers[0].kill()
	require.NoError(t, os.RemoveAll(l.path("a")))
	l.until("there is a new leader", func() bool { return l.start("status", "--token", "client.token").status() == 0 })
	l.muster("fetch", "--token", "client.token", "last", "--to", "projects/fetched")
	l.requireSameOutputs("fetched")
	l.start("run", "--token", "client.token", "--stage", "-f", l.clone("clean")).exits(0).says("uploaded nothing").says("7 reused")
	l.requireSameOutputs("clean")
}

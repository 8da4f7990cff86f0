//go:build unix

package scenarios

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// copyExample gives what the serial script prints for a log of this many lines.
func (l lab) copyExample(lines int) string {
	require.NoError(l, os.CopyFS(l.dir, os.DirFS("../../../../docs/examples/access-log")))
	l.write("access.log", l.spawn("sh", "sample.sh", strconv.Itoa(lines)).exits(0).stdout())
	return l.spawn("sh", "serial.sh").exits(0).stdout()
}

// holdAfter makes a tool wait at a gate once it has printed its output, in the jobs that pass a shell's test.
func (l lab) holdAfter(tool, test, gate string) {
	path, err := exec.LookPath(tool)
	require.NoError(l, err)
	l.write("bin/"+tool, fmt.Sprintf("#!/bin/sh\n'%s' \"$@\" || exit\nif %s; then hold %s; fi\n", path, test, gate))
}

func (l lab) requireReport(want string) {
	l.Helper()
	require.FileExists(l, l.path("report.tsv"))
	require.Equal(l, want, l.read("report.tsv"))
	require.NoDirExists(l, l.path("parts"))
}

func TestTheExamplePipelineMatchesItsSerialScript(t *testing.T) {
	for name, lines := range map[string]int{"several parts": 22_000, "a split that prints nothing": 0} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			want := l.copyExample(lines)
			require.Equal(t, lines == 0, want == "")
			l.muster("run", "-f", "pipeline.yaml")
			l.requireReport(want)
		})
	}
}

func TestTheExamplePipelineOutlivesWorkersAndTheServer(t *testing.T) {
	const parts = 10
	l := newLab(t)
	want := l.copyExample(parts * 5000)
	l.holdAfter("sort", `[ $MUSTER_STEP = split ]`, "splitting")
	l.holdAfter("awk", `[ $MUSTER_STEP = count ] && [ $MUSTER_INDEX -gt 3 ]`, "counting")
	server := l.startServer("a", quickTimeout...)
	first := l.startWorker("w1", "2")
	id := l.submit("-f", "pipeline.yaml")

	// The split has printed its parts when its worker dies, and prints them again.
	split := l.awaitStarts("splitting", 1)[0]
	first.kill()
	l.until("the split has ended with its worker", split.ended)
	l.startWorker("w1", "2")
	second := l.startWorker("w2", "2")
	l.open("splitting")

	l.awaitStarts("counting", 4)
	second.kill()
	server.kill()
	l.open("counting")
	server.restart()

	l.muster("wait", id)
	l.requireReport(want)
	l.requireOneOutcomeEach(l.jobs(id))
	require.Equal(t, "lost", outcomes(l.jobs(id, "--step", "split")[0])[0])
	require.Len(t, l.jobs(id, "--step", "count"), parts)
}

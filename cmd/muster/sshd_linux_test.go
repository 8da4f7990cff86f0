package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// sshdBench has the hosts of .ci/with-sshd. Its tests run one at a time, since they cut those off and count processes.
type sshdBench struct{ bench }

func newSSHDBench(t *testing.T) sshdBench {
	if os.Getenv("MUSTER_TEST_SSHD") == "" {
		t.Skip("it needs the hosts of .ci/with-sshd")
	}
	b := sshdBench{bench{t, t.TempDir()}}
	require.NoError(t, os.Mkdir(b.path("tmp"), 0o700))
	t.Cleanup(func() {
		for _, host := range []string{"lab1", "lab2"} {
			b.shell("ip link set " + host + " up; ssh " + host + " 'rm -f ~/held ~/open'")
		}
	})
	return b
}

func (b sshdBench) shell(script string) string {
	b.Helper()
	output, err := exec.CommandContext(context.WithoutCancel(b.Context()), "sh", "-c", script).CombinedOutput()
	require.NoError(b, err, string(output))
	return string(output)
}

// gated has every bash job wait at its start until its host's gate is opened.
func (b sshdBench) gated(args ...string) []string {
	for _, host := range []string{"lab1", "lab2"} {
		b.shell(`echo 'touch ~/held; until [ -e ~/open ]; do sleep 0.05; done' | ssh ` + host + ` 'cat > ~/gate'`)
	}
	return slices.Concat([]string{"run", "--ssh", "lab1,lab2", "--stage", "-j", "1", "--env", "BASH_ENV=$HOME/gate"}, args)
}

func (b sshdBench) untilBothHoldAJob() {
	b.shell(`for host in lab1 lab2; do timeout 60 ssh $host 'until [ -e ~/held ]; do sleep 0.05; done' || exit; done`)
}

// processes gives the command lines of all that a run could leave behind, here or on a host.
func (b sshdBench) processes() []string {
	var found []string
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		line, _ := os.ReadFile(path)
		folder := filepath.Dir(path)
		network, _ := os.Readlink(folder + "/ns/net")
		own, _ := os.Readlink("/proc/" + strconv.Itoa(os.Getpid()) + "/ns/net")
		isOnHost := network != own && len(line) > 0 && !strings.HasPrefix(string(line), "sshd")
		if name, _ := os.ReadFile(folder + "/comm"); isOnHost || string(name) == "ssh\n" && len(line) > 0 {
			found = append(found, string(line))
		}
	}
	return found
}

func TestRealSSHHostsRunTheExamplePipelineThoughOneIsCutOff(t *testing.T) {
	b := newSSHDBench(t)
	require.NoError(t, os.CopyFS(b.dir, os.DirFS(repository+"/docs/examples/word-count")))
	b.shell("ssh lab1 test ! -e " + b.dir)
	run := b.startLogged("said", b.gated("-f", "pipeline.yaml")...)
	b.untilBothHoldAJob()
	require.NotContains(t, strings.Join(b.processes(), "\n"), "muster1/")
	b.shell("ip link set lab2 down; ssh lab1 'touch ~/open'")
	run.exits(0)
	require.Contains(t, b.read("said"), "7 jobs succeeded")
	require.True(t, strings.HasPrefix(b.read("report.tsv"), "rain\t4\ncame\t2\ndawn\t2\nwind\t2\n"), b.read("report.tsv"))
	b.until("the host that is cut off has ended its worker and its job", func() bool { return len(b.processes()) == 0 })
}

func TestRealSSHHostsKeepNothingAfterAKillAndTheRunResumes(t *testing.T) {
	b := newSSHDBench(t)
	args := b.gated("--dir", "state", "--resume", "-k", "--bash", "echo {}", ":::", "a", "b", "c")
	run := b.startLogged("said", args...)
	b.untilBothHoldAJob()
	run.signal(syscall.SIGKILL).exits(-1)
	b.until("nothing is left", func() bool { return len(b.processes()) == 0 })

	b.shell("ssh lab1 'touch ~/open'; ssh lab2 'touch ~/open'")
	resumed := b.start(args...).exits(0)
	require.Equal(t, "a\nb\nc\n", resumed.stdout.String())
	require.NotContains(t, resumed.stderr.String(), "is being sent")
	require.NoFileExists(t, b.path("state/worker.token"))
}

func TestRealSSHOutlastsCtrlCToStopTheJobs(t *testing.T) {
	b := newSSHDBench(t)
	run := b.prepare(b.gated("--bash", "echo {}", ":::", "a", "b")...)
	run.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	run.start()
	b.untilBothHoldAJob()
	require.NoError(t, syscall.Kill(-run.Process.Pid, syscall.SIGINT))
	require.NotContains(t, run.exits(130).stderr.String(), "dropped out")
	require.Empty(t, b.processes())
}

func TestRealSSHHostsWithAnotherDiskAreRefusedUnlessTheFilesAreStaged(t *testing.T) {
	b := newSSHDBench(t)
	b.shell("ssh lab1 mkdir -p " + b.dir)
	said := b.start("run", "--ssh", "lab1,lab2", "--output", "out", "touch", "out").exits(4).stderr.String()
	require.Contains(t, said, "lab1 cannot be used: its "+b.dir+" is not this machine's")
	require.Contains(t, said, "lab2 cannot be used: it has no folder")
}

func TestRealSSHHostsReplaceADamagedCopy(t *testing.T) {
	b := newSSHDBench(t)
	b.muster("run", "--ssh", "lab1", "--stage", "true")
	b.shell(`ssh lab1 'for copy in ~/.cache/muster/bin/*; do echo damage >> $copy; done'`)
	require.Contains(t, b.start("run", "--ssh", "lab1", "--stage", "true").exits(0).stderr.String(), "lab1 is being sent")
	require.NotContains(t, b.start("run", "--ssh", "lab1", "--stage", "true").exits(0).stderr.String(), "is being sent")
}

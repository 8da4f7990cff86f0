//go:build unix

package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/report"
)

// The load is a batch that outlasts the upgrade, and a client that submits small batches one after another. Each job writes a
// line in the diary. The client notes each submit that was acknowledged, and ends at the first that fails.
const (
	diaryScript = `#!/bin/sh
echo "$1 $2" >> "$HOME/diary"
test -e "$HOME/upgraded" || sleep 0.2
echo "$1 $2"
`
	submitterScript = `n=0
until [ -e upgraded ]; do
	n=$((n + 1))
	"$0" submit --name "$1$n" --array 1-3 note "$1$n" >/dev/null
	echo "$1$n" >> acknowledged
	"$0" wait "$1$n"
done`
	longBatch = 1500
)

func TestARollingUpgradeFromTheReleaseLosesAndRepeatsNothing(t *testing.T) {
	old, l := newLabs(t)
	l.write("bin/note", diaryScript)
	servers := old.startServers()
	workers := map[string]*process{"w1": old.startWorker("w1", "3"), "w2": old.startWorker("w2", "3")}

	held := old.submit("--name", "held", "--cpus", "0.1", "--gang", "2", "hold", "gate")
	l.awaitStarts("gate", 2)
	attached := old.start("run", "-k", "--name", "long", "-j", "2", "--array", fmt.Sprint("1-", longBatch), "note", "long")
	submitters := []*process{l.spawn("sh", "-ec", submitterScript, old.binary, "old"), l.spawn("sh", "-ec", submitterScript, l.binary, "new")}
	awaitProgress := func() {
		for _, writer := range []string{"long ", "old", "new"} {
			noted := strings.Count(l.read("diary"), writer)
			l.until("the diary grows by "+writer, func() bool {
				for _, client := range append(submitters, attached) {
					require.True(t, client.running(), "%q has ended:\n%s", client.cmd.Args, client.stderr())
				}
				return strings.Count(l.read("diary"), writer) > noted+3
			})
		}
	}

	// The manual upgrades the leader last. Taking it second has each release lead the other.
	leader := l.leaderOf(servers)
	order := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s == leader })
	for _, s := range slices.Insert(order, 1, leader) {
		awaitProgress()
		s.upgrade(l)
		s.says("this server has caught up with the leader")
	}
	l.until("every server is ready", func() bool {
		return !slices.ContainsFunc(list[report.ServerJSON](l, "servers"), func(s report.ServerJSON) bool { return s.Ready == nil || !*s.Ready })
	})
	awaitProgress()
	l.open("gate")
	l.muster("wait", held)
	require.Len(t, l.starts("gate"), 2, "the gang has run through it all")

	for name, worker := range workers {
		l.muster("drain", name)
		l.until(name+" is idle", func() bool { return l.worker(name).Running == 0 })
		worker.stop()
		l.start("worker", "--join", "a/worker.token", "--name", name, "--cpus", "3", "--gpu-ids", "").keepLog()
		l.muster("undrain", name)
		l.until(name+" takes work", func() bool { return l.worker(name).Accepting })
		awaitProgress()
	}
	l.open("upgraded")
	for _, submitter := range submitters {
		submitter.exits(0)
	}

	long := notes("long", longBatch)
	require.Equal(t, strings.Join(long, ""), attached.exits(0).stdout())
	want := long
	acknowledged := strings.Fields(l.read("acknowledged"))
	for _, name := range acknowledged {
		want = append(want, notes(name, 3)...)
	}
	slices.Sort(want)
	require.Equal(t, want, slices.Sorted(strings.Lines(l.read("diary"))), "each job runs once")
	l.requireOneOutcomeEach(l.jobs("long"))
	require.Equal(t, strings.Join(notes("long", longBatch), ""), l.muster("logs", "long"))
	require.Equal(t, "3", strings.TrimSpace(l.muster("run", "--linger", "1s", "--bash", "echo $((1 + 2))")), "the new features are there")
	t.Logf("%d jobs in %d workflows", len(want), len(acknowledged)+1)
}

// upgrade stops the server, and starts it again as the given lab does.
func (s *server) upgrade(to lab) {
	s.stop()
	s.lab = to
	s.restart()
}

func notes(name string, count int) (lines []string) {
	for index := range count {
		lines = append(lines, fmt.Sprintln(name, index+1))
	}
	return lines
}

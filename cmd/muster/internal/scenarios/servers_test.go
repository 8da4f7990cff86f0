//go:build unix

package scenarios

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestJobsAndAWaitOutliveTheOnlyServer(t *testing.T) {
	l := newLab(t)
	server := l.startServer("a")
	l.startWorker("w", "2")
	id := l.submit("--shell", "echo before; hold {}; echo after", ":::", "meanwhile", "later")
	meanwhile := l.awaitStarts("meanwhile", 1)[0]
	l.awaitStarts("later", 1)
	wait := l.startWait(server, id)

	server.kill()
	l.open("meanwhile")
	l.until("a job has ended with no server", meanwhile.ended)
	server.restart()
	l.until("its result is in", func() bool { return l.jobs(id)[0].State == "succeeded" })
	require.True(t, wait.running())
	l.open("later")

	wait.exits(0)
	for _, job := range l.jobs(id) {
		require.Equal(t, []string{"succeeded"}, outcomes(job))
	}
	require.Equal(t, "before\nafter\nbefore\nafter\n", l.muster("logs", id))
}

func TestThreeServersOutliveTheirLeader(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) { outliveTheLeader(newLab(t), signal) })
	}
}

func outliveTheLeader(l lab, signal syscall.Signal) {
	const long, short = 2, 200
	servers := l.startServers()
	l.startWorker("w1", "3")
	l.startWorker("w2", "3")
	held := l.submit("--array", fmt.Sprint("1-", long), "--shell", "hold gate; : {}")
	l.awaitStarts("gate", long)
	// The last job keeps the batch open, however fast the others are.
	batch := l.submit("--array", fmt.Sprint("1-", short), "--shell", fmt.Sprintf("echo {} >> ran; sleep 0.02; test {} != %d || hold gate", short))
	leader := l.leaderOf(servers)
	wait := l.startWait(leader, batch)

	// Some of these are answered before the leader goes, some are under way, and the last waits for its successor.
	var submits []*process
	submit := func() *process {
		submits = append(submits, l.start("submit", "--name", fmt.Sprint("s", len(submits)), "true"))
		return submits[len(submits)-1]
	}
	submit().exits(0)
	first := submit()
	for range 4 {
		submit()
	}
	first.exits(0)
	leader.signal(signal)
	l.until("a submit is answered again", func() bool { return submit().status() == 0 })
	l.muster("wait", fmt.Sprint("s", len(submits)-1))
	require.NotSame(l, leader, l.leaderOf(servers))

	if signal == syscall.SIGSTOP {
		leader.signal(syscall.SIGCONT)
	} else {
		leader.exits(-1)
		leader.restart()
	}
	l.open("gate")
	l.muster("wait", held, "--server", leader.address)
	wait.exits(0)

	for i, submit := range submits {
		if submit.status() == 0 {
			id := strings.TrimSpace(submit.stdout())
			l.muster("wait", id)
			l.requireOneOutcomeEach(l.jobs(id))
			require.Contains(l, l.muster("status", id), fmt.Sprintf("%s (s%d)", id, i))
		}
	}
	names := map[string]bool{}
	for _, workflow := range l.workflows() {
		require.False(l, names[workflow.Name], "%s was stored twice", workflow.Name)
		names[workflow.Name] = true
	}
	for _, job := range l.jobs(held) {
		require.Equal(l, []string{"succeeded"}, outcomes(job))
	}
	l.requireOneOutcomeEach(l.jobs(batch))
	var once []string
	for index := range short {
		once = append(once, strconv.Itoa(index+1))
	}
	require.ElementsMatch(l, once, strings.Fields(l.read("ran")), "each job runs once")
}

func TestAStoppedServersDirectoryLeadsToTheOthers(t *testing.T) {
	l := newLab(t)
	servers := l.startServers()
	l.submit("true")
	servers[0].kill()
	l.until("the others take work", func() bool {
		return l.start("submit", "--dir", "b", "--key", "k", "--name", "later", "true").status() == 0
	})
	require.Contains(t, l.muster("status", "--dir", "a"), "later")

	servers[1].kill()
	servers[2].kill()
	require.NotContains(t, l.muster("status", "--dir", "a"), "later", "its own copy is the last resort")
}

func TestLogsSaysWhenTheServerThatHoldsOneIsDown(t *testing.T) {
	l := newLab(t)
	servers := l.startServers()
	worker := l.startWorker("w", "1")
	ended := l.submit("echo", "done")
	l.muster("wait", ended)
	holder := servers[slices.IndexFunc(servers, func(s *server) bool {
		stored, _ := os.ReadDir(l.path(s.name + "/logs"))
		return len(stored) > 0
	})]
	id := l.submit("--shell", "echo attempt $MUSTER_ATTEMPT; hold gate")
	l.until("the output is stored", func() bool { return l.muster("logs", id) == "attempt 1\n" })

	holder.kill()
	l.leaderOf(slices.DeleteFunc(servers, func(s *server) bool { return s == holder }))
	isDown := "the server at " + holder.address + " is down"
	require.Contains(t, l.start("logs", ended, "--output-wait", "0").exits(1).stderr(), isDown)
	require.Contains(t, l.start("logs", id, "--output-wait", "0").exits(1).stderr(), isDown, "of a running attempt")
	follow := l.start("logs", "-f", id).says(isDown)
	require.Equal(t, 1, strings.Count(follow.signal(syscall.SIGINT).exits(130).stderr(), isDown))

	worker.kill()
	l.startWorker("w", "1")
	l.awaitStarts("gate", 2)
	require.Contains(t, l.start("logs", id, "--attempt", "1", "--output-wait", "0").exits(1).stderr(), isDown, "of a lost attempt")

	holder.restart()
	l.until("the log can be read again", func() bool {
		logs := l.start("logs", id, "--attempt", "1")
		return logs.status() == 0 && logs.stdout() == "attempt 1\n"
	})
}

func TestARemovedServerRejoinsAtItsAddressWithAnEmptyDirectory(t *testing.T) {
	l := newLab(t)
	leaving := l.startServers()[2]
	join := func(dir string) *process {
		return l.start("node", "--dir", dir, "--listen", leaving.address, "--no-worker", "--join", "a/server.token")
	}
	l.muster("servers", "remove", leaving.address)
	require.Contains(t, leaving.exits(1).stderr(), "removed")
	require.Contains(t, join(leaving.name).exits(1).stderr(), "with an empty directory")
	join("empty").says("serving on")
}

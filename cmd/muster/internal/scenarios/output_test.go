//go:build unix

package scenarios

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARollingRestartChangesNoByteOfTheOutput(t *testing.T) {
	const jobs = 4
	l := newLab(t)
	servers := l.startServers()
	l.startWorker("w", fmt.Sprint(jobs))
	run := l.start("run", "-k", "--array", fmt.Sprint("1-", jobs), "--shell", "echo {} begins; hold gate{}; echo {} ends").says("running as workflow 1")
	follow := l.start("logs", "-f", "1")
	l.until("every job's first line is stored", func() bool { return strings.Count(follow.stdout(), "begins") == jobs })

	// Each job ends while a server is away. The first of those is the leader, which holds every job's first line.
	leader := l.leaderOf(servers)
	order := []*server{leader}
	for _, s := range servers {
		if s != leader {
			order = append(order, s)
		}
	}
	for i, s := range order {
		s.signal(syscall.SIGTERM).exits(0)
		l.open(fmt.Sprint("gate", i+1))
		l.until("a job has ended without that server", func() bool { return l.jobs("1")[i].State == "succeeded" })
		s.restart()
	}
	l.open(fmt.Sprint("gate", jobs))

	var want strings.Builder
	for job := 1; job <= jobs; job++ {
		fmt.Fprintf(&want, "%d begins\n%[1]d ends\n", job)
	}
	require.Equal(t, want.String(), run.exits(0).stdout())
	require.ElementsMatch(t, strings.Split(want.String(), "\n"), strings.Split(follow.exits(0).stdout(), "\n"))
}

func TestCallersCannotTakeTheDescriptorsThatOutputNeeds(t *testing.T) {
	const limit, callers = 128, 150
	l := newLab(t)
	address := freeAddress()
	server := l.spawn("sh", "-c", fmt.Sprintf("ulimit -n %d; exec muster node --dir a --listen %s --no-worker --min-quality 0", limit, address))
	server.keepLog().says("serving on")
	l.startWorker("w", "1")
	run := l.start("run", "--shell", "hold gate; echo kept")
	l.awaitStarts("gate", 1)

	crowd := func() (conns []net.Conn) {
		for range callers {
			conn, err := net.Dial("tcp", address)
			require.NoError(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			conns = append(conns, conn)
		}
		_, err := conns[callers-1].Read(make([]byte, 1))
		require.Error(t, err, "the last caller is turned away")
		return conns
	}
	for _, conn := range crowd() {
		require.NoError(t, conn.Close())
	}
	l.start("workers").exits(0)
	crowd()
	l.open("gate")
	require.Equal(t, "kept\n", run.exits(0).stdout())
	require.Equal(t, 1, strings.Count(server.stderr(), "turning connections away"), "a later crowd is no news")
}

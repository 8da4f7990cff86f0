//go:build unix

package scenarios

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAKilledWorkersJobsFinishElsewhereWithNoRetries(t *testing.T) {
	l := newLab(t)
	l.startServer("a", quickTimeout...)
	doomed := l.startWorker("doomed", "2")
	l.startWorker("other", "2")
	id := l.submit("--array", "1-40", "--shell", "test {} -le 10 || hold gate")
	held := l.awaitStarts("gate", 4)

	doomed.kill()
	var lost []int
	for _, s := range held {
		if s.worker == "doomed" {
			l.until("the job has ended with its worker", s.ended)
			lost = append(lost, s.index)
		}
	}
	require.Len(t, lost, 2)
	l.open("gate")

	l.muster("wait", id)
	jobs := l.jobs(id)
	l.requireOneOutcomeEach(jobs)
	for _, index := range lost {
		attempts := jobs[index-1].Attempts
		require.Equal(t, "lost", attempts[0].Outcome)
		require.Equal(t, "other", attempts[len(attempts)-1].Worker)
	}
	require.Equal(t, "offline", l.worker("doomed").State)
}

func TestAThawedWorkersAttemptsAreAbortedAndItsResultsRefused(t *testing.T) {
	l := newLab(t)
	l.startServer("a", quickTimeout...)
	frozen := l.startWorker("frozen", "2", "--label", "is=frozen")
	id := l.submit("--shell", "hold $MUSTER_WORKER-{}; echo $MUSTER_WORKER", ":::", "ends", "stays")
	ends, stays := l.awaitStarts("frozen-ends", 1)[0], l.awaitStarts("frozen-stays", 1)[0]
	l.startWorker("other", "2")

	frozen.signal(syscall.SIGSTOP)
	l.awaitStarts("other-ends", 1)
	l.awaitStarts("other-stays", 1)
	l.open("frozen-ends")
	l.until("one stale attempt has succeeded", ends.ended)
	require.False(t, stays.ended())

	frozen.signal(syscall.SIGCONT)
	l.until("the other stale attempt is aborted", stays.ended)
	// A job that needs the whole worker runs only once both are accounted for.
	l.muster("run", "--where", "is=frozen", "--cpus", "2", "true")
	for _, job := range l.jobs(id) {
		require.Equal(t, []string{"lost", "running"}, outcomes(job))
	}

	l.open("other-ends")
	l.open("other-stays")
	l.muster("wait", id)
	require.Equal(t, "other\nother\n", l.muster("logs", id))
}

func TestATerminatedWorkerHandsItsJobsBack(t *testing.T) {
	l := newLab(t)
	l.startServer("a")
	leaving := l.startWorker("leaving", "1")
	id := l.submit("hold", "gate")
	l.awaitStarts("gate", 1)
	leaving.signal(syscall.SIGTERM).exits(0)

	l.open("gate")
	l.startWorker("other", "1")
	l.muster("wait", id)
	require.Equal(t, []string{"handed_back", "succeeded"}, outcomes(l.jobs(id)[0]))
}

func TestAJobCancelledWhileItsWorkerIsCutOffNeverStartsAgain(t *testing.T) {
	l := newLab(t)
	server := l.startServer("a", quickTimeout...)
	network := l.newRelay(server, nil)
	l.startWorker("far", "1", "--server", network.address, "--label", "is=far")
	id := l.submit("--retries", "3", "hold", "gate")
	job := l.awaitStarts("gate", 1)[0]

	network.setDown(true)
	l.muster("cancel", id, "--reason", "wrong input")
	l.startWorker("near", "1")
	require.Contains(t, l.start("wait", id).exits(3).stderr(), "wrong input")
	require.False(t, job.ended(), "nothing can have told the worker")

	server.kill()
	server.restart()
	network.setDown(false)
	l.until("the job is stopped", job.ended)
	l.muster("run", "--where", "is=far", "true")
	require.Len(t, l.starts("gate"), 1)
	cancelled := l.jobs(id)[0]
	require.Equal(t, "cancelled", cancelled.State)
	require.Len(t, cancelled.Attempts, 1)
}

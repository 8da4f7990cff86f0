package dashboard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/testkit"
)

func TestAWorkerThatIsGivenNoJobsDoesNotLookHealthy(t *testing.T) {
	s := newSimulated(t, testkit.Workers(3))
	b := s.open("workers")
	b.sees(".totals", "Workers taking jobs3 of 3")

	s.onWorker(1, func(w *testkit.Worker) { w.SetLoad(0.95) })
	s.advance(2 * time.Minute)
	s.onWorker(0, (*testkit.Worker).Crash)
	b.sees("[data-key=w1]", "not acceptingshutting down or not answering")
	b.sees("[data-key=w2]", "not acceptingbelow the minimum quality")
	b.sees(".totals", "Workers taking jobs1 of 3")
	require.Equal(t, []string{"w3"}, evaluate[[]string](b, "[...document.querySelectorAll('tr:has(.tone-succeeded)')].map((row) => row.dataset.key)"))
	b.photograph("unwell-workers")
}

func TestThePageIsNotLiveWhileTheDashboardIsSuspended(t *testing.T) {
	s := newSimulated(t)
	b := s.open("workers")
	b.sees("#connection", "Live")

	resume := s.suspend()
	b.ages(5 * time.Second)
	b.sees("#connection", "No answer")
	b.sees("#banner", "may be suspended")

	resume()
	b.sees("#connection", "Live")
	require.Empty(t, b.text("#banner"))
}

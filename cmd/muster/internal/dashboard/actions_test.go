package dashboard

import (
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestDrainHoldsBackAPrivateRunAndUndrainLetsItGoOn(t *testing.T) {
	node := openNode(t, cluster.Config{Worker: smallWorker("laptop")})
	s := serveSite(t, node, Fixed(node), time.Now)
	b := s.open("workers")
	b.clicks("button", "Drain")
	b.sees("#toast", "laptop takes no new jobs.")
	b.sees("td .badge", "drained")

	id := s.submit("", &messages.Step{Name: "a", Run: []string{"true"}})
	b.types("1")
	b.sees(".obstacle", "1 draining")

	b.types("3")
	b.clicks("button", "Undrain")
	b.sees("#toast", "laptop takes jobs again.")
	require.Equal(t, messages.State_STATE_SUCCEEDED, s.wait(id).State)
}

func TestUndrainDoesNotPromiseJobsToAnOfflineWorker(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1))
	s.onWorker(0, (*testkit.Worker).Crash)
	s.advance(time.Minute)
	b := s.open("workers")
	b.clicks("button", "Drain")
	b.sees("#toast", "w1 is offline, and will take no jobs when it is back.")
	b.clicks("button", "Undrain")
	b.sees("#toast", "w1 is no longer drained, but takes no jobs while it is offline.")
}

func TestADoubleClickIsOnePress(t *testing.T) {
	s := newSimulated(t, testkit.Workers(2), testkit.Commands(failing("bad")))
	s.wait(s.submit("", &messages.Step{Name: "a", Run: []string{"a"}, Each: each("bad")}))
	b := s.open("workers")

	at := b.clicks("button", "Drain w1")
	b.aim("button", "Undrain w1")
	b.clicksAgain(at)
	b.refreshes()
	b.sees("td .badge", "drained|idle")

	// A second Enter is no double click to the browser, and is ignored for coming so soon.
	b.presses("button", "Drain w2")
	b.sees("td .badge", "drained|drained")
	b.types(kb.Enter)
	b.refreshes()
	b.sees("td .badge", "drained|drained")

	b.goesTo("workflows/1")
	resume := s.suspend()
	at = b.clicks("button", "Retry")
	b.clicks("h1", "")
	b.clicksAgain(at)
	b.ages(time.Second)
	b.sees("#toast", "Waiting for the cluster…")
	resume()
	b.sees("#toast", "1 job will run again.")
	require.InDelta(t, at.x, b.aim("main button", "Cancel…").x, 20, "Cancel is now where Retry was")
	b.clicksAgain(at)
	require.Empty(t, b.text("dialog"))
	b.lacks("#toast", "no failed")
}

func TestRetryWaitsVisiblyForCancelledJobsToStop(t *testing.T) {
	s := newSimulated(t, testkit.Commands(func(testkit.Command) testkit.Exit { return testkit.Exit{After: time.Hour, IgnoresTerm: true} }))
	s.submit("", &messages.Step{Name: "a", Run: []string{"a"}})
	s.advance(time.Second)
	b := s.open("workflows/1")
	b.clicks("main button", "Cancel…")
	b.clicks("dialog button", "Cancel workflow")
	b.sees(".heading .badge", "stopping")
	b.sees(".heading", "It can be retried once its jobs have stopped.")
	b.sees("button:disabled", "Retry")
	b.photograph("stopping")
	require.Equal(t, http.StatusConflict, s.post("workflows/1/retry").status, "a page that is behind is refused at once")

	s.advance(time.Minute)
	b.clicks("button", "Retry")
	b.sees("#toast", "1 job will run again.")
}

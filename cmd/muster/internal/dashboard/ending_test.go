package dashboard

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// listening waits until the page would hear of the run's end.
func (b *tab) listening(s *site) {
	b.until("the page to listen", func() bool { return len(s.api.ending.streams()) > 0 })
}

func TestAHiddenPageShowsHowItsRunEndedAndWhatToDoNext(t *testing.T) {
	s := newSimulated(t, testkit.Commands(failing("b")))
	id := s.submit("fit", &messages.Step{Name: "fit", Run: []string{"fit"}, Each: each("a", "b")})
	b := s.open("workflows/1/jobs")
	b.sees(".heading .badge", "running")
	b.listening(s.site)
	b.setHidden(true)

	// This is Finish without its limit, which a slow machine could reach.
	s.announce(t.Context(), s.wait(id))
	s.Close()
	b.setHidden(false)
	b.sees("#banner", "The run has ended: fit failed (1 succeeded, 1 failed).")
	b.sees("#banner code", "muster dashboard --dir state")
	b.sees("#connection", "Ended")
	b.sees("td .badge", "succeeded|failed")
	b.sees("button:disabled", "Retry")
	b.photograph("ended")

	b.types("3")
	b.sees(".heading .badge", "failed")
}

func TestEveryTabLearnsOfAnInterruptThoughItsLastLookComesTooLate(t *testing.T) {
	s := newSimulated(t, testkit.JobsTake(time.Hour))
	id := s.submit("fit", &messages.Step{Name: "fit", Run: []string{"fit"}})
	tabs := []*tab{s.open("workflows/1"), s.open("workflows/1/jobs")}
	for _, b := range tabs {
		b.sees(".heading .badge", "running")
		b.listening(s.site)
		b.setHidden(true)
	}
	require.Len(t, s.api.ending.streams(), 1, "tabs share a stream, as a browser has few connections")

	s.post("workflows/1/cancel?reason=interrupted")
	outcome := s.wait(id)
	defer s.suspend()()
	go s.announce(t.Context(), outcome)
	for _, b := range tabs {
		b.until("its last look", func() bool { return b.answered() < 0 })
	}
	s.Close()
	for _, b := range tabs {
		b.sees("#banner", "fit was cancelled (1 cancelled)")
		b.sees(".heading .badge", "cancelled")
		b.sees(".reason", "interrupted")
		b.lacks("main", "running")
	}
}

package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/cmd/muster/internal/target"
)

// lastLook is how long the pages are given to fetch the final state.
const lastLook = 1500 * time.Millisecond

// NextStep is what a page advises once its dashboard has gone. Every reply has it, since the process may be killed.
type NextStep struct {
	Advice  string `json:"advice"`
	Command string `json:"command"`
}

// Reopen is the next step when these flags lead to the same work again.
func Reopen(flags *target.Flags) NextStep {
	return NextStep{"To look again, run this where it was started:", flags.Suggest("dashboard")}
}

// NothingKept is the next step after a run in a temporary directory.
func NothingKept() NextStep {
	return NextStep{"The run had no --dir, so nothing of it is kept. To look at the next one after its end, give it --dir state, and then run:", "muster dashboard --dir state"}
}

// ending tells open pages how the run that they show has ended. It is pushed, as a server-sent event, because a hidden
// page does not poll and the process is about to exit.
type ending struct {
	// announced is closed once outcome is set.
	announced chan struct{}
	outcome   *workflow

	mu sync.Mutex
	// listeners has a channel for each open stream, which is closed when the stream is.
	listeners map[<-chan struct{}]bool
}

func newEnding() *ending {
	return &ending{announced: make(chan struct{}), listeners: map[<-chan struct{}]bool{}}
}

// ServeHTTP holds a stream open until the page closes it, which is how the page says that it has had its last look.
func (e *ending) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	closed := r.Context().Done()
	defer e.listen(closed)()
	stream := http.NewResponseController(w)
	w.Header().Set("Content-Type", "text/event-stream")
	_ = stream.Flush()
	select {
	case <-closed:
	case <-e.announced:
		outcome, _ := json.Marshal(e.outcome)
		_, _ = fmt.Fprintf(w, "data: %s\n\n", outcome)
		_ = stream.Flush()
		<-closed
	}
}

func (e *ending) listen(closed <-chan struct{}) (leave func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listeners[closed] = true
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.listeners, closed)
	}
}

// announce returns when the pages that are listening have had their last look, or ctx ends. It may be called once.
func (e *ending) announce(ctx context.Context, outcome *workflow) {
	e.outcome = outcome
	close(e.announced)
	for _, closed := range e.streams() {
		select {
		case <-closed:
		case <-ctx.Done():
		}
	}
}

func (e *ending) streams() []<-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.listeners))
}

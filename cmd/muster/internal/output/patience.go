package output

import (
	"sync"
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

const (
	// AttachedPatience is the default for a command that stays with a workflow. It is about as long as such a command
	// waits for the cluster itself.
	AttachedPatience = 3 * time.Minute
	// BriefPatience is the default for a command that only reads what is there.
	BriefPatience = 15 * time.Second

	// A wait is mentioned once it has lasted for quietWait, and at most once in remindEvery.
	quietWait   = 2 * time.Second
	remindEvery = time.Minute
)

// waiter waits for output whose server is down, and tells the user.
type waiter struct {
	setUp  sync.Once
	reader cluster.LogReader

	mu     sync.Mutex
	saidAt time.Time
}

func (p *Printer) logReader() *cluster.LogReader {
	p.waiter.setUp.Do(func() {
		p.waiter.reader.OutputWait = p.Patience
		p.waiter.reader.Waiting = p.goOnWaiting
	})
	return &p.waiter.reader
}

// goOnWaiting is called by every read that waits, each from its own goroutine.
func (p *Printer) goOnWaiting(cause error, waited time.Duration) bool {
	select {
	case <-p.Hurry:
		return false
	default:
	}
	p.waiter.mu.Lock()
	defer p.waiter.mu.Unlock()
	if waited >= quietWait && time.Since(p.waiter.saidAt) >= remindEvery {
		p.waiter.saidAt = time.Now()
		p.Console.Say("waiting for output, for up to %v in all (--output-wait): %s", p.Patience, terminal.Text(cause.Error()))
	}
	return true
}

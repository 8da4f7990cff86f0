package executor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/process"
)

// A worker is stuck after this many tries in a row, a heartbeat apart, at which not even one command could start.
const (
	// firstTries applies to a worker that has never started a command, which points to a fault in its set-up.
	firstTries = 3
	// laterTries applies once a command has started, and only to a worker that is alone. Any other worker waits for
	// as long as the shortage lasts.
	laterTries = 30
)

// throttle updates a [ration] from the shortages that the runner reports, and tells the user about them.
type throttle struct {
	logger hclog.Logger
	alone  bool
	// stuck ends, with the reason, when the worker should give up.
	stuck  context.Context
	giveUp context.CancelCauseFunc

	mu     sync.Mutex
	ration ration
	// bound is the limit that was last measured to be the tightest.
	bound process.Shortage
	told  map[notice]bool
}

// notice is something that the user is told only once.
type notice struct {
	resource process.Resource
	noneFits bool
}

func newThrottle(config Config, bound process.Shortage) *throttle {
	t := &throttle{logger: config.Logger, alone: config.Alone, bound: bound, told: map[notice]bool{}}
	t.stuck, t.giveUp = context.WithCancelCause(context.Background())
	t.ration = newRation(config.Slots, bound.Room, len(config.Library) > 0)
	return t
}

func (t *throttle) slots() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ration.slots
}

func (t *throttle) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ration.begin()
	// A limit that was known from the start is reported only once the running jobs have reached it.
	if t.ration.reduced() && t.bound.Room > 0 && t.ration.running >= t.bound.Room {
		t.tell(&t.bound)
	}
}

// end records the end of a command. The shortage is what kept it from starting, or nil if nothing did.
func (t *throttle) end(shortage *process.Shortage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if shortage == nil {
		t.ration.end()
		return
	}
	t.ration.refuse(shortage.Room)
	t.tell(shortage)
	tries := t.ration.fruitless
	if !t.ration.everStarted && tries >= firstTries || t.alone && tries >= laterTries {
		t.giveUp(fmt.Errorf("this machine cannot start even one job: %w", shortage))
	}
}

func (t *throttle) tell(shortage *process.Shortage) {
	n := notice{shortage.Resource, shortage.Room == 0}
	if t.told[n] {
		return
	}
	t.told[n] = true
	if n.noneFits {
		t.logger.Error(fmt.Sprintf("no job can start for now, being %v", shortage))
		return
	}
	t.warn(fmt.Sprintf("running fewer jobs at once (%d), being %v", shortage.Room, shortage))
}

// warn logs an error on a private node, because that shows its user nothing below this level.
func (t *throttle) warn(text string) {
	if t.alone {
		t.logger.Error(text)
	} else {
		t.logger.Warn(text)
	}
}

// watch lets the ration grow again, until ctx ends.
func (t *throttle) watch(ctx context.Context, measure func() process.Shortage) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			// Measuring is expensive, so it is skipped while the worker has all its slots.
			bound := process.Shortage{}
			if t.slots() < t.ration.most {
				bound = measure()
			}
			t.tick(bound)
		case <-ctx.Done():
			return
		}
	}
}

func (t *throttle) tick(bound process.Shortage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bound = bound
	wasReduced := t.ration.reduced()
	t.ration.tick(bound.Room)
	if wasReduced && !t.ration.reduced() && len(t.told) > 0 {
		t.logger.Info("the worker has all its slots again", "slots", t.ration.slots)
	}
}

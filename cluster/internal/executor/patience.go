package executor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/messages/wire"
)

const (
	// A network file system may show another machine's file late, so a missing one is waited for this long.
	longWait = 3 * time.Second
	// After this many waits in vain in a row, a step's files are taken to be really missing, and get only the short wait.
	// Otherwise a mistyped path would take an hour to fail a thousand jobs.
	vainWaits = 3
	shortWait = 50 * time.Millisecond
	firstLook = 10 * time.Millisecond
	// maxSteps bounds the steps that are remembered.
	maxSteps = 1000
)

// patience decides how long a job waits for a missing file.
type patience struct {
	mu     sync.Mutex
	inVain map[stepKey]int
}

type stepKey struct {
	workflow int64
	step     string
}

// allow repeats look for a while, for as long as it finds a file missing.
func (p *patience) allow(ctx context.Context, a *wire.Assignment, look func() error) error {
	err := look()
	if !errors.Is(err, jobio.ErrMissing) {
		return err
	}
	step := stepKey{a.Workflow, a.Step}
	left := p.waitFor(step)
	for pause := firstLook; errors.Is(err, jobio.ErrMissing) && left > 0; pause *= 2 {
		select {
		case <-ctx.Done():
			return err
		case <-time.After(min(pause, left)):
		}
		left -= pause
		err = look()
	}
	p.note(step, errors.Is(err, jobio.ErrMissing))
	return err
}

func (p *patience) waitFor(step stepKey) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inVain[step] >= vainWaits {
		return shortWait
	}
	return longWait
}

func (p *patience) note(step stepKey, inVain bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !inVain {
		delete(p.inVain, step)
		return
	}
	if p.inVain == nil || len(p.inVain) >= maxSteps {
		p.inVain = map[stepKey]int{}
	}
	p.inVain[step]++
}

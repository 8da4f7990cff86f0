package actors

import (
	"slices"
	"sync"

	"github.com/muster/muster/messages/wire"
)

// localDetectors runs the cancellation detectors that this node has. It lasts for the whole term, so that two checks of
// one detector do not overlap even across a rebuild.
type localDetectors struct {
	executor  Executor
	functions []string

	mu      sync.Mutex
	running map[checkKey]bool
}

type checkKey struct {
	workflow int64
	function string
}

func newLocalDetectors(config LeaderConfig) *localDetectors {
	return &localDetectors{executor: config.Executor, functions: config.Detectors, running: map[checkKey]bool{}}
}

// has reports whether the check can run on this node. It is false for nil detectors.
func (d *localDetectors) has(check *wire.Check) bool {
	return d != nil && (check.Function == "" || slices.Contains(d.functions, check.Function))
}

// start runs a check, unless the previous run has not ended. Any goroutine may call report.
func (d *localDetectors) start(check *wire.Check, report func(*wire.Verdict)) {
	key := checkKey{check.Workflow, check.Function}
	d.mu.Lock()
	overlaps := d.running[key]
	d.running[key] = true
	d.mu.Unlock()
	if overlaps {
		return
	}
	d.executor.Check(check, func(verdict *wire.Verdict) {
		d.mu.Lock()
		delete(d.running, key)
		d.mu.Unlock()
		report(verdict)
	})
}

package slurm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/muster/muster/cmd/muster/internal/units"
)

// The states of a job, as squeue spells them.
const (
	statePending     = "PENDING"
	stateConfiguring = "CONFIGURING"
	stateRunning     = "RUNNING"
	stateCompleting  = "COMPLETING"
	stateCompleted   = "COMPLETED"
	stateCancelled   = "CANCELLED"
	stateTimeout     = "TIMEOUT"
	statePreempted   = "PREEMPTED"
	// stateUnlisted is not Slurm's. It stands for a job that Slurm has forgotten.
	stateUnlisted = "UNLISTED"
)

// listing is what squeue says of an allocation.
type listing struct {
	id     int64
	state  string
	nodes  int
	reason string
}

// hasEnded is false for a state that it does not know, so such an allocation still counts towards the most.
func (l listing) hasEnded() bool { return l.endedInOrder() || l.hasFailed() }

func (l listing) endedInOrder() bool {
	return slices.Contains([]string{stateCompleted, stateCancelled, stateTimeout, statePreempted, stateUnlisted}, l.state)
}

func (l listing) hasFailed() bool {
	return slices.Contains([]string{"FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "DEADLINE"}, l.state)
}

// isHeld reports whether it waits for something other than its turn.
func (l listing) isHeld() bool {
	return l.state == statePending && !slices.Contains([]string{"", "None", "Priority", "Resources"}, l.reason)
}

func parseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(text, 10, 64)
	return id, err == nil && id > 0
}

// allocation is one that has not been seen to end.
type allocation struct {
	listing
	// These say when it was first seen to run, and when a worker of it was first seen. They are zero until then.
	startedAt, joinedAt time.Time
	// used says that a worker of it was seen with a job, and sound that one has lasted.
	used, sound bool
	// withdrawn says that the pool has cancelled it in the queue, and abandoned that it has done so for want of a worker.
	withdrawn, abandoned bool
}

// follow brings the allocations up to date, and notes in the plan what has become of them.
func (p *planner) follow(now time.Time, listings []listing, next *plan) {
	listed := map[int64]listing{}
	for _, l := range listings {
		listed[l.id] = l
		a := p.allocations[l.id]
		if l.hasEnded() || l.state == stateCompleting || a != nil && a.state != "" {
			continue
		}
		next.found++
		if a == nil {
			p.allocations[l.id] = &allocation{}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(p.allocations)) {
		l, isListed := listed[id]
		if !isListed {
			l = listing{id: id, state: stateUnlisted}
		}
		if l.hasEnded() {
			p.end(now, l, next)
		} else {
			p.update(now, l, next)
		}
	}
}

func (p *planner) update(now time.Time, l listing, next *plan) {
	a := p.allocations[l.id]
	if l.isHeld() && l.reason != a.reason {
		next.held = append(next.held, l)
	}
	a.listing = l
	if l.state != stateRunning {
		return
	}
	// It may have started just before it was to be withdrawn.
	a.withdrawn = false
	p.shape.nodes = max(1, l.nodes)
	if a.startedAt.IsZero() {
		a.startedAt = now
		next.started = append(next.started, l)
	}
	if !a.joinedAt.IsZero() || now.Sub(a.startedAt) < joinPatience {
		return
	}
	next.kill = append(next.kill, l.id)
	if !a.abandoned {
		a.abandoned = true
		p.fail(now, l.id, "no worker of it joined the cluster within "+units.FormatDuration(joinPatience), next)
	}
}

func (p *planner) end(now time.Time, l listing, next *plan) {
	a := p.allocations[l.id]
	delete(p.allocations, l.id)
	switch {
	case a.withdrawn || a.abandoned:
	case a.joinedAt.IsZero():
		p.fail(now, l.id, fmt.Sprintf("it ended (%s) before a worker of it joined the cluster", l.state), next)
	case l.hasFailed() && !a.sound:
		p.fail(now, l.id, fmt.Sprintf("it ended (%s) soon after its worker joined the cluster", l.state), next)
	default:
		next.ended = append(next.ended, l)
		if !a.sound && l.state != stateUnlisted {
			p.workers = backoff{}
		}
		if !a.used {
			p.kinds.notePassedOver(now, a.joinedAt)
		}
	}
}

func (p *planner) fail(now time.Time, id int64, what string, next *plan) {
	p.workers.fail(now, 2*p.interval)
	next.failures = append(next.failures, failure{id, what})
}

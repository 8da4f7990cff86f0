package process

import (
	"maps"
	"slices"
	"time"
)

// suspendPatience bounds the wait for the helpers to be told of a suspension.
const suspendPatience = time.Second

// suspension is a [Process]'s record of its suspensions.
type suspension struct {
	suspendedAt time.Time
	// suspendedFor is the total length of the suspensions that have ended.
	suspendedFor time.Duration
	// leaseOnResume keeps a renewal that was granted before the last suspension from shortening the lease.
	leaseOnResume time.Time
}

// Suspend stops the processes of every command, and of those that start later, until [Runner.Resume]. Their timeouts,
// lingers and leases stand still meanwhile, so it is only for a host whose commands nobody else could take over. When it
// returns the helpers have been told, and the host may stop itself. On Windows it has no effect.
func (r *Runner) Suspend() {
	r.mu.Lock()
	r.suspended = true
	for p := range r.live {
		p.suspend()
	}
	r.mu.Unlock()
	for giveUp := time.Now().Add(suspendPatience); !r.allTold() && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond)
	}
}

// Resume undoes [Runner.Suspend].
func (r *Runner) Resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.suspended = false
	for p := range r.live {
		p.resume()
	}
}

func (r *Runner) allTold() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(slices.Collect(maps.Keys(r.live)), (*Process).hasUnsentOrders)
}

func (p *Process) hasUnsentOrders() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unsent || p.forwarding
}

func (p *Process) suspend() {
	p.order(func(o *orders) {
		if !o.suspend {
			o.suspend = true
			p.suspendedAt = time.Now()
		}
	})
}

func (p *Process) resume() {
	p.order(func(o *orders) {
		if !o.suspend {
			return
		}
		o.suspend = false
		pause := time.Since(p.suspendedAt)
		p.suspendedFor += pause
		if !o.lease.IsZero() {
			o.lease = o.lease.Add(pause)
			p.leaseOnResume = o.lease
		}
	})
}

// Suspended is how long the command has been suspended in all.
func (p *Process) Suspended() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.orders.suspend {
		return p.suspendedFor + time.Since(p.suspendedAt)
	}
	return p.suspendedFor
}

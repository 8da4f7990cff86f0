package placement

import "time"

// canTransfer reports whether one more unconfirmed assignment may be sent to a worker. Unless it is the only
// open worker, it may use at most half of MaxTransfers. The assignments of a silent worker do not count
// towards that allowance.
func (p *Pool) canTransfer(w *worker) bool {
	return !w.silent && p.transfersLeft() && (p.open == 1 || w.unconfirmed < max(1, p.settings.MaxTransfers/2))
}

// starve remembers the workers of a pass that had to stop because the allowance was used up.
func (p *Pool) starve(workers []*worker) {
	for _, w := range workers {
		if !w.starved {
			w.starved, p.starved = true, append(p.starved, w)
		}
	}
}

// feedStarved makes the next pass look at as many of the starved workers as the allowance can serve.
func (p *Pool) feedStarved() {
	for left := p.settings.MaxTransfers - p.transfers; left > 0 && len(p.starved) > 0; left-- {
		p.starved[0].starved = false
		p.markDirty(p.starved[0])
		p.starved = p.starved[1:]
	}
}

func (p *Pool) transfersLeft() bool { return p.transfers < p.settings.MaxTransfers }

func (p *Pool) confirm(w *worker) {
	w.unconfirmed--
	if !w.silent {
		p.transfers--
	}
	w.quietSince, w.silent = time.Time{}, w.silent && w.unconfirmed > 0
	p.markDirty(w)
}

func (p *Pool) watchSilence(now time.Time, w *worker) {
	switch {
	case w.unconfirmed == 0 || w.silent:
	case w.quietSince.IsZero():
		w.quietSince = now
	case now.Sub(w.quietSince) >= p.settings.Heartbeat:
		w.silent, p.transfers = true, p.transfers-w.unconfirmed
	}
}

package placement

import "time"

// canTransfer reports whether one more assignment may be on its way to a worker. While there are
// others, no worker gets more than half of the allowance, and what a silent one has does not count.
func (p *Pool) canTransfer(w *worker) bool {
	limit := p.settings.MaxTransfers
	return !w.silent && p.transfers < limit && (p.open == 1 || w.unconfirmed < max(1, limit/2))
}

func (p *Pool) confirm(w *worker) {
	if p.transfers >= p.settings.MaxTransfers {
		p.everyone = true
	}
	if w.unconfirmed--; !w.silent {
		p.transfers--
	}
	w.quietSince, w.silent = time.Time{}, w.silent && w.unconfirmed > 0
	p.stir(w)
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

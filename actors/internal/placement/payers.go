package placement

import "slices"

// A slot normally counts against the workflow of its first job. Sending a job ahead then changes nothing that a workflow holds,
// so workflows that share slots simply take turns, which is right only if their shares are equal. Otherwise a slot counts
// against the workflow of its last job, and the next job is chosen as though that one had ended. So each workflow comes to keep
// its share of the slots.

func (p *Pool) sharesAreUneven() bool {
	return p.settings.ByUser || p.weighted > 0 && !p.settings.FIFO
}

// payer is the flow that the slot counts against.
func (s *slot) payer() *flow {
	if s.lastFlow != nil {
		return s.lastFlow
	}
	return s.step.flow
}

// countAgainstPayer adds a slot to what its payer holds, or with a sign of -1 takes it away. Nobody's turn changes.
func (p *Pool) countAgainstPayer(s *slot, sign int64) {
	f, by := s.payer(), sign*weight(s.resources)
	f.held += by
	f.major = f.weighed()
	if f.user != nil {
		f.user.major += by
	}
	p.rerank(f)
}

// passToLastJob must be called when a job has been sent ahead to a slot, or has left one that has others.
func (p *Pool) passToLastJob(s *slot) {
	if s.lastFlow == nil && (!s.shared || !p.sharesAreUneven()) {
		return
	}
	for _, b := range slices.Backward(s.bookings) {
		if b.live == 0 {
			continue
		}
		if b.step.flow != s.lastFlow {
			p.countAgainstPayer(s, -1)
			s.lastFlow = b.step.flow
			p.countAgainstPayer(s, 1)
		}
		return
	}
}

package progress

import (
	"slices"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/placement"
)

func (s *step) allJobs() indexset.Span { return indexset.Span{First: 1, Last: s.record.Counts.Total()} }

// offer tells the Prorater of the waiting jobs of a step that has just become ready. The jobs that a retry has revived
// must already be in s.ready.
func (w *Workflow) offer(s *step) {
	s.offered = true
	for _, j := range s.waitingAgain() {
		w.offerAgain(s, j, unstarted{})
	}
	s.placed.AddOthers(&s.ready, s.allJobs())
	s.leaveOutRested(&s.ready)
	for span := range s.blocked.Within(s.allJobs()) {
		s.ready.MoveTo(&s.withheld, span)
	}
	w.noteReady(s, s.allJobs())
	w.offerReady(s)
}

// offerReady asks for a place for each ready job that has none on order. The Prorater knows only their number.
func (w *Workflow) offerReady(s *step) {
	if more := s.mayOrder(s.ready.Len() - s.queued); more > 0 {
		s.queued += more
		w.change.Queue.Offers = append(w.change.Queue.Offers, placement.Offer{Step: s.toPlace(false), Revival: s.record.Round, Count: more})
	}
}

func (w *Workflow) withdraw(s *step) {
	if s.offered {
		w.change.Queue.Withdrawn = append(w.change.Queue.Withdrawn, s.Number)
	}
	w.giveBack(s, false)
	s.offered, s.queued, s.gangWaits = false, 0, false
	s.ready, s.withheld, s.singled = indexset.Set{}, indexset.Set{}, indexset.Set{}
}

// dropStaleOffers leaves out what was offered and then withdrawn within one change.
func (w *Workflow) dropStaleOffers() {
	w.change.Queue.Offers = slices.DeleteFunc(w.change.Queue.Offers, func(offer placement.Offer) bool {
		s := &w.steps[offer.Step.Number]
		return !s.offered || s.record.Round != offer.Revival
	})
}

// Ready ends the block on jobs of a step, which may come in any order.
func (w *Workflow) Ready(step int, jobs indexset.Span) {
	s := &w.steps[step]
	s.blocked.Remove(jobs)
	s.givenUp.Remove(jobs)
	s.withheld.MoveTo(&s.ready, jobs)
	w.noteReady(s, jobs)
	w.offerReady(s)
}

package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/messages/wire"
)

type (
	// parkingsChanged tells the Prorater of attempts that have been parked, or that want their room back.
	parkingsChanged struct {
		slave    *actor.PID
		worker   string
		parkings []*wire.Parking
	}
	// roomGranted is the Prorater's answer for attempts that wanted room, once it has booked that.
	roomGranted struct {
		internal
		resumes []*wire.Parking
	}
)

// parkingState is what a Slave knows of an attempt's waits. None of it is stored: a new leader books the attempt in full,
// until the worker's hello says that it is parked.
type parkingState struct {
	// latest is nil if it has never been parked.
	latest *wire.Parking
	// granted says that the room which latest wants has been booked.
	granted bool
}

func (p *parkingState) isParked() bool { return p.latest != nil && !p.granted }

// precedes reports whether a parking is news. Heartbeats repeat them, and may overtake reports.
func (p *parkingState) precedes(parking *wire.Parking) bool {
	if parking.Number != p.latest.GetNumber() {
		return parking.Number > p.latest.GetNumber()
	}
	return p.latest != nil && parking.WantsRoom && !p.latest.WantsRoom
}

// noteParkings passes on what is new of the worker's parked attempts, and repeats a resume that may have been lost.
func (s *slave) noteParkings(ctx actor.Context, parkings []*wire.Parking) {
	var news []*wire.Parking
	for _, parking := range parkings {
		switch h := s.attempts.Get(parking.GetAttempt()); {
		case h == nil || h.phase == ended || h.phase == unsent || !h.Step.IsFunction() || h.Step.IsGang():
		case h.parking.precedes(parking):
			h.parking = parkingState{latest: parking}
			s.deps.board.PostParked(h.onBoard(), &h.posted, true)
			news = append(news, parking)
		case h.parking.granted && parking.Number == h.parking.latest.Number:
			s.pending.Resumes = append(s.pending.Resumes, h.parking.latest)
		}
	}
	if len(news) > 0 {
		ctx.Send(s.deps.prorater, parkingsChanged{ctx.Self(), s.name(), news})
	}
}

func (s *slave) resume(resumes []*wire.Parking) {
	for _, resume := range resumes {
		if h := s.attempts.Get(resume.Attempt); h != nil && h.phase != ended && h.parking.latest.GetNumber() == resume.Number {
			h.parking.granted = true
			s.deps.board.PostParked(h.onBoard(), &h.posted, false)
			s.pending.Resumes = append(s.pending.Resumes, resume)
		}
	}
}

// countRunning counts the attempts that may be running on the worker, any of which may be what brings it down.
func (s *slave) countRunning() (running int) {
	for _, h := range s.live() {
		if h.phase != unsent && !h.parking.isParked() {
			running++
		}
	}
	return running
}

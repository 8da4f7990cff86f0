package actors

import "github.com/asynkron/protoactor-go/actor"

// This file has what each actor makes of a [LinkMoving]. Their timeouts are there to find what has stopped, so none of
// them runs against a transfer that moves.

// routeMovement goes the way of frames, so the verdict that a worker is silent cannot overtake it.
func (m *lifecycleManager) routeMovement(ctx actor.Context, moving *LinkMoving) {
	if l := m.links[moving.Peer.GetId()]; l != nil && l.slave != nil && m.registry != nil {
		ctx.Send(l.slave, moving)
	}
}

func (s *slave) noteMovement(ctx actor.Context, moving *LinkMoving) {
	if !s.linkedTo(moving.Peer) {
		return
	}
	s.suspected = false
	ctx.SetReceiveTimeout(s.deps.settings.timeout)
	if !moving.Sending {
		return
	}
	for _, h := range s.inFlight {
		h.beats = 0
	}
}

func (w *worker) noteMovement(ctx actor.Context, moving *LinkMoving) {
	if w.peer == nil || !w.peer.Equal(moving.Peer) {
		return
	}
	w.unanswered = 0
	if !moving.Sending {
		return
	}
	for _, t := range w.byID {
		t.beats = 0
	}
	if w.windingUp {
		// A worker that left now would have its finished jobs run again.
		w.giveUp.set(w.Runtime, leaveMargin, ctx.Self(), leaveAnyway{})
	}
}

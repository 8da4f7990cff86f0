package actors

import "github.com/asynkron/protoactor-go/actor"

// This file holds the leader's handling of a [LinkMoving]. The actors' timeouts exist to detect a peer that has
// stopped, so each is reset while a transfer is making progress.

// routeMovement passes the message to the Slave by the same path as frames, so that the verdict that a worker is
// silent cannot overtake it.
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

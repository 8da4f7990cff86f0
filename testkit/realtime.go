package testkit

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"
)

// This file deals with real time in a run that is not in a bubble.

// strays holds the messages that real goroutines have sent, until the simulation next looks.
type strays struct {
	waiting atomic.Bool
	mu      sync.Mutex
	list    []stray
}

type stray struct {
	to *mailbox
	delivery
}

func (st *strays) add(to *mailbox, d delivery) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.list = append(st.list, stray{to, d})
	st.waiting.Store(true)
}

func (st *strays) take() []stray {
	st.mu.Lock()
	defer st.mu.Unlock()
	list := st.list
	st.list = nil
	st.waiting.Store(false)
	return list
}

func (s *Sim) takeStrays() {
	if !s.strays.waiting.Load() {
		return
	}
	for _, stray := range s.strays.take() {
		message := actor.UnwrapEnvelopeMessage(stray.message)
		switch message.(type) {
		case *actor.Started, *actor.Watch, *actor.Unwatch:
			// A router's own goroutine sends these while its spawn waits for it, so they come in order.
		default:
			s.noteRealTime(fmt.Sprintf("%s got a %T from a real timer or goroutine", stray.to.name(), message))
		}
		stray.to.add(stray.delivery)
	}
}

// lookForRealTime is shown each message to a user's actor.
func (s *Sim) lookForRealTime(message any) {
	if failure, is := message.(*actor.Failure); is && failure.RestartStats.FailureCount() > 0 {
		s.noteRealTime("a supervisor counted failures by the real clock")
	}
	if isFuture(actor.UnwrapEnvelopeSender(message)) {
		s.noteRealTime(usedAFuture)
	}
}

const usedAFuture = "a future was used, whose timeout goes by the real clock"

func (s *Sim) noteRealTime(sign string) {
	if s.bubble == nil && s.realTime == "" {
		s.realTime = sign
	}
}

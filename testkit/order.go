package testkit

const (
	// largePool is how many nodes a simulation may have and still take its steps in a wholly random order.
	largePool = 256
	// timerBurst is how many timers a larger one fires before it lets the actors catch up.
	timerBurst = 64
)

// choose picks the next step. The choices are the ready mailboxes, then the runnable functions, and then the first
// timer if it is due.
func (s *Sim) choose(choices int) int {
	if len(s.nodes) > largePool {
		return s.chooseInBatches(choices)
	}
	choice := s.random.IntN(choices)
	if choice >= len(s.ready) {
		return choice
	}
	// Of two random mailboxes, the one with the higher keenness goes. This makes some actors lag for a long time in
	// some seeds.
	rival := s.random.IntN(len(s.ready))
	if s.ready[rival].keenness > s.ready[choice].keenness {
		return rival
	}
	return choice
}

// batching is where a large simulation is in its present batch of steps.
type batching struct {
	// timersLeft is how many more timers the burst may fire.
	timersLeft int
	// draining is the mailbox that was picked last.
	draining *mailbox
}

// chooseInBatches fires a burst of timers, and then runs all that follows from them, emptying each mailbox that it
// picks. A random order would visit each of thousands of workers many times, long after it had left the processor's
// cache, and would give the leader one message at a time where a real one gets them in batches.
func (s *Sim) chooseInBatches(choices int) int {
	b := &s.batching
	others := len(s.ready) + len(s.tasks.runnable)
	if others == 0 {
		b.timersLeft = timerBurst
	}
	if b.timersLeft > 0 && choices > others {
		b.timersLeft--
		return others
	}
	b.timersLeft = 0
	if b.draining != nil && b.draining.place >= 0 {
		return b.draining.place
	}
	choice := s.random.IntN(others)
	if choice < len(s.ready) {
		b.draining = s.ready[choice]
	}
	return choice
}

package executor

import "github.com/muster/muster/messages/wire"

// parking is the state of a function as an [actors.Parker]. The function's mu guards it.
type parking struct {
	resumes uint64
	// blocked holds a channel for each of the latest calls of Resume that have not been answered, in order.
	blocked []chan struct{}
}

func (f *function) Park() { f.report(&wire.Parking{}) }

func (f *function) Resume() error {
	answered := make(chan struct{})
	f.mu.Lock()
	f.resumes++
	f.blocked = append(f.blocked, answered)
	// Reporting under the lock keeps the numbers in order.
	f.report(&wire.Parking{Number: f.resumes, WantsRoom: true})
	f.mu.Unlock()
	return await(&f.ctx, answered)
}

func (f *function) Resumed(number uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for uint64(len(f.blocked)) > f.resumes-number {
		close(f.blocked[0])
		f.blocked = f.blocked[1:]
	}
}

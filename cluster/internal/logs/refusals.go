package logs

import (
	"fmt"
	"sync"
)

// maxRefusals is the most attempts for which a store remembers why it refused output.
const maxRefusals = 4096

type refusals struct {
	mu     sync.Mutex
	causes map[uint64]error
	order  []uint64
}

func (r *refusals) note(attempt uint64, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.causes[attempt] != nil {
		return
	}
	if r.causes == nil {
		r.causes = map[uint64]error{}
	}
	r.causes[attempt] = fmt.Errorf("the output could not be stored: %w", cause)
	r.order = append(r.order, attempt)
	if len(r.order) > maxRefusals {
		delete(r.causes, r.order[0])
		r.order = r.order[1:]
	}
}

// Refused returns the reason why an Append for the attempt failed, if one did and the store still remembers. The
// reason is kept only in memory, because the disk may have had no room for that either.
func (s *Store) Refused(attempt uint64) error {
	s.refusals.mu.Lock()
	defer s.refusals.mu.Unlock()
	return s.refusals.causes[attempt]
}

package carryover

import "github.com/muster/muster/actors/internal/indexset"

// matching gives each job of a step at most one earlier success with its fingerprint, and uses no success twice.
//
// It goes over the jobs twice. The first pass compares the jobs that have the same index, and needs no memory for those
// that match. It also keeps jobs that look alike, and may yet tell themselves apart by their index, from swapping their
// outcomes. The second pass finds what has moved, among the successes that the first left over.
type matching struct {
	earlier, later         *recipe
	earlierJobs, laterJobs int64
	// earlierAs is the recipe of the earlier job that was looked at last.
	earlierAs *recipe
	// free reports whether nothing runs above a job of the later step.
	free func(index int64) bool
	// compared is the last index that the first pass has dealt with.
	compared int64
	// unmatched holds the jobs of the later step that neither pass has dealt with.
	unmatched indexset.Set
	spare     spares
}

// spares holds the indexes of earlier successes by their fingerprints.
type spares struct {
	last map[fingerprint]int32
	// before leads from an index to the one with the same fingerprint that was added before it.
	before map[int32]int32
}

func (s *spares) add(sum fingerprint, index int64) {
	if s.last == nil {
		s.last = map[fingerprint]int32{}
		s.before = map[int32]int32{}
	}
	if duplicate, found := s.last[sum]; found {
		s.before[int32(index)] = duplicate
	}
	s.last[sum] = int32(index)
}

func (s *spares) take(sum fingerprint) (index int64, found bool) {
	last, found := s.last[sum]
	if duplicate, more := s.before[last]; more {
		s.last[sum] = duplicate
	} else {
		delete(s.last, sum)
	}
	return int64(last), found
}

func (m *matching) done() bool {
	return m.unmatched.Len() == 0 || m.compared == m.earlierJobs && len(m.spare.last) == 0
}

// advance looks at one more job.
func (m *matching) advance(p *portion) error {
	if m.compared < m.earlierJobs {
		m.compared++
		return m.compareInPlace(p, m.compared)
	}
	next, _ := m.unmatched.Next(1)
	m.unmatched.Remove(indexset.One(next.First))
	if !m.free(next.First) {
		return nil
	}
	return m.findMoved(p, next.First)
}

// compareInPlace gives an earlier success to the job that has its index now, if that runs the same. Otherwise the success
// is spare.
func (m *matching) compareInPlace(p *portion, index int64) error {
	success, err := p.success(m.earlier.step, index)
	if success == nil || err != nil {
		return err
	}
	item, err := p.earlier.Item(m.earlier.step, index)
	if err != nil {
		return err
	}
	m.earlierAs = m.earlier.as(success.RanAs, m.earlierAs)
	was := p.fingerprint(m.earlierAs, index, item, success.Candidate)
	if index > m.laterJobs {
		m.spare.add(was, index)
		return nil
	}
	candidate, found, err := m.findCandidate(p, index, func(sum fingerprint) bool { return sum == was })
	if !found {
		m.spare.add(was, index)
		return err
	}
	m.unmatched.Remove(indexset.One(index))
	if m.free(index) {
		p.keep(m.later.step, index, candidate, success)
	}
	return nil
}

func (m *matching) findMoved(p *portion, index int64) error {
	var from int64
	candidate, found, err := m.findCandidate(p, index, func(sum fingerprint) (taken bool) {
		from, taken = m.spare.take(sum)
		return taken
	})
	if !found || err != nil {
		return err
	}
	success, err := p.success(m.earlier.step, from)
	if success != nil {
		p.keep(m.later.step, index, candidate, success)
	}
	return err
}

// findCandidate gives the first candidate with which a job of the later step has a fingerprint that is accepted.
func (m *matching) findCandidate(p *portion, index int64, accept func(fingerprint) bool) (candidate int32, found bool, err error) {
	item, err := p.later.Item(m.later.step, index)
	if err != nil {
		return 0, false, err
	}
	for candidate := range int32(len(m.later.step.Candidates)) {
		if accept(p.fingerprint(m.later, index, item, candidate)) {
			return candidate, true, nil
		}
	}
	return 0, false, nil
}

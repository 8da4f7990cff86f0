// Package indexset holds sets of job indexes as spans, so that a set costs as much as its gaps and not as much as its
// members.
package indexset

import (
	"iter"

	"github.com/tidwall/btree"
)

// Span is the indexes from First to Last, both included. It is empty if Last is below First.
type Span struct{ First, Last int64 }

// One is the span of a single index.
func One(index int64) Span { return Span{index, index} }

// Len counts the indexes.
func (s Span) Len() int64 { return max(0, s.Last-s.First+1) }

// Has reports whether the index is in the span.
func (s Span) Has(index int64) bool { return s.First <= index && index <= s.Last }

// Set is a set of indexes. The zero value is empty, and a Set must not be copied once it has been changed.
type Set struct {
	size int64
	// Most sets never have a gap, and need no memory beyond the span in only. From the first gap on, spans is used
	// instead. It maps the last index of each span to its first, and no two spans overlap or touch.
	only  Span
	spans *btree.Map[int64, int64]
}

// Len counts the indexes.
func (s *Set) Len() int64 { return s.size }

// Has reports whether the index is in the set.
func (s *Set) Has(index int64) bool {
	span, found := s.reaching(index)
	return found && span.Has(index)
}

// HasAll reports whether every one of the indexes is in the set.
func (s *Set) HasAll(indexes Span) bool {
	span, found := s.reaching(indexes.First)
	return indexes.Len() == 0 || found && span.Has(indexes.First) && span.Has(indexes.Last)
}

// reaching finds the first span that ends at or after the index.
func (s *Set) reaching(index int64) (span Span, found bool) {
	if s.spans == nil {
		return s.only, s.size > 0 && s.only.Last >= index
	}
	s.spans.Ascend(index, func(last, first int64) bool {
		span, found = Span{first, last}, true
		return false
	})
	return span, found
}

// Next gives the lowest member that is at least from, together with those that follow it without a gap.
func (s *Set) Next(from int64) (span Span, found bool) {
	span, found = s.reaching(from)
	span.First = max(span.First, from)
	return span, found
}

// Within yields the members that lie in bounds, as spans in rising order. The set may be changed meanwhile.
func (s *Set) Within(bounds Span) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for from := bounds.First; from <= bounds.Last; {
			span, found := s.Next(from)
			span.Last = min(span.Last, bounds.Last)
			if !found || span.Len() == 0 || !yield(span) {
				return
			}
			from = span.Last + 1
		}
	}
}

// Gaps yields the indexes within bounds that are not members, as spans in rising order.
func (s *Set) Gaps(bounds Span) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		next := bounds.First
		for span := range s.Within(bounds) {
			if span.First > next && !yield(Span{next, span.First - 1}) {
				return
			}
			next = span.Last + 1
		}
		if next <= bounds.Last {
			yield(Span{next, bounds.Last})
		}
	}
}

// Add puts the indexes into the set.
func (s *Set) Add(added Span) {
	if added.Len() == 0 {
		return
	}
	for {
		neighbour, found := s.reaching(added.First - 1)
		if !found || neighbour.First > added.Last+1 {
			break
		}
		s.drop(neighbour)
		added = Span{min(added.First, neighbour.First), max(added.Last, neighbour.Last)}
	}
	s.insert(added)
}

// Remove takes the indexes out of the set.
func (s *Set) Remove(removed Span) {
	for removed.Len() > 0 {
		cut, found := s.reaching(removed.First)
		if !found || cut.First > removed.Last {
			return
		}
		s.drop(cut)
		s.insert(Span{cut.First, removed.First - 1})
		s.insert(Span{removed.Last + 1, cut.Last})
		removed.First = cut.Last + 1
	}
}

// MoveTo moves the members that lie in bounds to another set.
func (s *Set) MoveTo(other *Set, bounds Span) {
	for span := range s.Within(bounds) {
		other.Add(span)
	}
	s.Remove(bounds)
}

func (s *Set) insert(span Span) {
	switch {
	case span.Len() == 0:
	case s.spans != nil:
		s.spans.Set(span.Last, span.First)
	case s.size == 0:
		s.only = span
	default:
		s.spans = new(btree.Map[int64, int64])
		s.spans.Set(s.only.Last, s.only.First)
		s.spans.Set(span.Last, span.First)
	}
	s.size += span.Len()
}

func (s *Set) drop(span Span) {
	if s.spans != nil {
		s.spans.Delete(span.Last)
	}
	s.size -= span.Len()
}

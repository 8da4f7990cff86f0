package records

import (
	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// pageIndexes is how many indexes one PlacedRecord covers. A commit rewrites the pages that it touches, so this bounds
// what a job that starts out of order costs.
const pageIndexes = 1024

var allIndexes = indexset.Span{First: 1, Last: messages.MaxJobs}

func pageOf(index int64) int64 { return index / pageIndexes }

func spanOfPage(page int64) indexset.Span {
	return indexset.Span{First: page * pageIndexes, Last: (page+1)*pageIndexes - 1}
}

// Placed is the set of a step's jobs that have ever been placed, or skipped by themselves, and so have a record. The jobs
// below its first gap are stored as one number in the step's record, so a step that starts its jobs in order needs nothing else. The rest
// are stored in pages. The set only grows, so a page that is out of date is never wrong, and none has to be deleted.
type Placed struct {
	jobs indexset.Set
	// last is the highest index.
	last int64
	// unsaved holds the numbers of the pages that have gained jobs.
	unsaved indexset.Set
}

// Add notes that the jobs have been placed.
func (p *Placed) Add(jobs indexset.Span) {
	p.jobs.Add(jobs)
	p.last = max(p.last, jobs.Last)
	if p.jobs.Len() < p.last {
		p.unsaved.Add(indexset.Span{First: pageOf(jobs.First), Last: pageOf(jobs.Last)})
	}
}

// Any reports whether a job has been placed.
func (p *Placed) Any() bool { return p.last > 0 }

// Has reports whether this job has been placed.
func (p *Placed) Has(index int64) bool { return p.jobs.Has(index) }

// Next is [indexset.Set.Next].
func (p *Placed) Next(from int64) (indexset.Span, bool) { return p.jobs.Next(from) }

// AddOthers adds to a set the jobs within bounds that have never been placed.
func (p *Placed) AddOthers(to *indexset.Set, bounds indexset.Span) {
	for gap := range p.jobs.Gaps(bounds) {
		to.Add(gap)
	}
}

// PutStep writes a step's record together with what has changed in its set of placed jobs.
func (w *Writes) PutStep(workflow int64, step int, record *wire.StepRecord, placed *Placed) {
	record.Tried, record.LastPlaced = 0, 0
	if lowest, found := placed.Next(1); found && lowest.First == 1 {
		record.Tried = lowest.Last
	}
	if placed.last > record.Tried {
		record.LastPlaced = placed.last
	}
	w.Put(Step(workflow, step), record)
	for pages := range placed.unsaved.Within(indexset.Span{First: pageOf(record.Tried), Last: pageOf(record.LastPlaced)}) {
		for page := pages.First; page <= pages.Last && record.LastPlaced > 0; page++ {
			w.Put(placedPage(workflow, step, page), encodePage(&placed.jobs, page))
		}
	}
	placed.unsaved = indexset.Set{}
}

func encodePage(placed *indexset.Set, page int64) *wire.PlacedRecord {
	record, next := &wire.PlacedRecord{}, spanOfPage(page).First
	for span := range placed.Within(spanOfPage(page)) {
		record.Lengths = append(record.Lengths, uint32(span.First-next), uint32(span.Len()))
		next = span.Last + 1
	}
	return record
}

// eachPlaced visits the spans that the step's pages list, from the given page on, while visit returns true.
func (s *StepJobs) eachPlaced(fromPage int64, visit func(indexset.Span) bool) error {
	if s.record.LastPlaced == 0 {
		return nil
	}
	from, to := placedPage(s.workflow, s.step, fromPage), Step(s.workflow, s.step+1)
	return Scan(s.view, from, to, func(key []byte, record *wire.PlacedRecord) bool {
		next := spanOfPage(JobOf(key).Index).First
		for lengths := record.Lengths; len(lengths) >= 2; lengths = lengths[2:] {
			first := next + int64(lengths[0])
			next = first + int64(lengths[1])
			if !visit(indexset.Span{First: first, Last: next - 1}) {
				return false
			}
		}
		return true
	})
}

// LoadPlaced reads the set of the jobs that have been placed.
func (s *StepJobs) LoadPlaced(into *Placed) error {
	into.jobs.Add(indexset.Span{First: 1, Last: s.record.Tried})
	into.last = max(s.record.Tried, s.record.LastPlaced)
	return s.eachPlaced(pageOf(s.record.Tried), func(span indexset.Span) bool {
		into.jobs.Add(span)
		return true
	})
}

// NextPlaced gives the lowest index, at or after from, of a job that has been placed. Past the last such job it gives
// an index that no job has.
func (s *StepJobs) NextPlaced(from int64) (int64, error) {
	switch {
	case from <= s.record.Tried:
		return from, nil
	case from > s.record.LastPlaced:
		return noIndex, nil
	case s.gap.Has(from):
		return s.gap.Last + 1, nil
	case s.placed.Has(from):
		return from, nil
	}
	s.placed = indexset.One(noIndex)
	err := s.eachPlaced(pageOf(from), func(span indexset.Span) bool {
		if span.Last >= from {
			s.placed = span
		}
		return span.Last < from
	})
	s.gap = indexset.Span{First: from, Last: s.placed.First - 1}
	return max(from, s.placed.First), err
}

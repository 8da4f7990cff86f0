// Package exception keeps the ranges of a step's jobs that were cancelled or retried apart from the rest of the step.
//
// A step's record says two things about all of its jobs at once: which outcomes a retry has undone, and what has become of the jobs
// that were never tried. An exception says both for one range instead. So a request about some jobs costs as much as it has
// ranges, and no job's record is rewritten.
//
// A retry of some jobs raises the step's revival as any retry does, and the others get ranges that hold them back. To count the
// jobs, the Workflow holds its messages until its changes are committed, and then reads the store.
package exception

import (
	"cmp"
	"sort"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// mostCauses bounds the texts that a step stores. The ranges with any further cause are stored without one.
const mostCauses = 256

// Rule says how to read the jobs of a step, or of a range.
type Rule struct {
	// A job that failed, was cancelled or was skipped before this revival counts as untried.
	Revival int32
	// Rest is the state of the untried jobs, and Cause is their error. They wait if Rest is unspecified.
	Rest  messages.State
	Cause string
	// Picked says that a request to cancel named these jobs. Those of them that run are being stopped.
	Picked bool
}

// OfStep is the rule for the jobs that have no exception.
func OfStep(record *wire.StepRecord) Rule {
	return Rule{Revival: record.GetRound(), Rest: record.GetRest(), Cause: record.GetSkipCause()}
}

// Untried is the state of the jobs that have not been placed since they were last retried.
func (r Rule) Untried() messages.State { return cmp.Or(r.Rest, messages.State_STATE_WAITING) }

// CancelledIn is what a picked rule becomes in a revival that would otherwise make its jobs wait.
func (r Rule) CancelledIn(revival int32) Rule {
	if r.Rest != messages.State_STATE_CANCELLED {
		r.Cause = ""
	}
	return Rule{Revival: revival, Rest: messages.State_STATE_CANCELLED, Cause: r.Cause, Picked: true}
}

// Range is jobs that have one rule.
type Range struct {
	indexset.Span
	Rule
}

// List holds a step's exceptions in rising order. It is replaced, never changed.
type List []Range

// At gives the rule for a job, with the jobs after it that are known to share it. The step's own rule fills the gaps,
// and a step that has been stopped also stops the jobs that an exception leaves waiting.
func (l List) At(index int64, step Rule) Range {
	at := sort.Search(len(l), func(i int) bool { return l[i].Last >= index })
	switch {
	case at == len(l):
		return Range{indexset.Span{First: index, Last: messages.MaxJobs}, step}
	case l[at].First > index:
		return Range{indexset.Span{First: index, Last: l[at].First - 1}, step}
	}
	found := l[at]
	found.First = index
	if found.Rest == 0 {
		found.Rest, found.Cause = step.Rest, step.Cause
	}
	return found
}

// Rewrite gives the list for a step whose own rule goes from before to after. The selected jobs get the rule that change
// makes of theirs, and all others keep the one that they had.
func (l List) Rewrite(before, after Rule, selected *indexset.Set, change func(Rule) Rule) (rewritten List) {
	for next := int64(1); next <= messages.MaxJobs; {
		piece := l.At(next, before)
		switch span, found := selected.Next(next); {
		case !found:
		case span.First > next:
			piece.Last = min(piece.Last, span.First-1)
		default:
			piece.Last = min(piece.Last, span.Last)
			piece.Rule = change(piece.Rule)
		}
		next = piece.Last + 1
		switch n := len(rewritten); {
		case piece.Rule == after:
		case n > 0 && rewritten[n-1].Rule == piece.Rule && rewritten[n-1].Last+1 == piece.First:
			rewritten[n-1].Last = piece.Last
		default:
			rewritten = append(rewritten, piece)
		}
	}
	return rewritten
}

// Encode gives the list as it is stored.
func (l List) Encode() *wire.ExceptionsRecord {
	record := &wire.ExceptionsRecord{Causes: []string{""}}
	numbers, last := map[string]uint32{"": 0}, int64(0)
	for _, r := range l {
		if _, known := numbers[r.Cause]; !known && len(record.Causes) <= mostCauses {
			numbers[r.Cause] = uint32(len(record.Causes))
			record.Causes = append(record.Causes, r.Cause)
		}
		record.Gaps = append(record.Gaps, uint32(r.First-last-1))
		record.Lengths = append(record.Lengths, uint32(r.Len()))
		record.Rounds = append(record.Rounds, r.Revival)
		record.Rests = append(record.Rests, r.Rest)
		record.Picked = append(record.Picked, r.Picked)
		record.CauseNumbers = append(record.CauseNumbers, numbers[r.Cause])
		last = r.Last
	}
	return record
}

// Decode undoes [List.Encode]. It reports false if the record's parts do not fit together.
func Decode(record *wire.ExceptionsRecord) (List, bool) {
	n := len(record.GetGaps())
	if n == 0 || min(len(record.Lengths), len(record.Rounds), len(record.Rests), len(record.Picked), len(record.CauseNumbers)) < n {
		return nil, false
	}
	list, last := make(List, n), int64(0)
	for i := range list {
		cause := int(record.CauseNumbers[i])
		if cause >= len(record.Causes) {
			return nil, false
		}
		first := last + 1 + int64(record.Gaps[i])
		last = first + int64(record.Lengths[i]) - 1
		rule := Rule{Revival: record.Rounds[i], Rest: record.Rests[i], Cause: record.Causes[cause], Picked: record.Picked[i]}
		list[i] = Range{indexset.Span{First: first, Last: last}, rule}
	}
	return list, true
}

package query

import (
	"strings"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

const (
	// pageEffort bounds the work for one page to some 20 ms, however few jobs pass its filters. See [records.Sieve].
	pageEffort = 800_000
	// maxSought is the most bytes in a text to look for in items.
	maxSought = 1024
)

// search finds the jobs that pass the filters of one request.
type search struct {
	*Jobs
	view    records.View
	request *messages.ListJobsRequest
	sieve   records.Sieve
	// firstStep and lastStep bound the steps that are searched.
	firstStep, lastStep int
	item                itemSearch
}

func (j *Jobs) newSearch(view records.View, request *messages.ListJobsRequest) (*search, error) {
	if len(request.Item) > maxSought {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "a text to look for in items is over the limit of %d bytes", maxSought)
	}
	if err := checkStates(request.States); err != nil {
		return nil, err
	}
	s := &search{
		Jobs: j, view: view, request: request, lastStep: len(j.Plan.Steps) - 1, item: itemSearch{sought: []byte(strings.ToLower(request.Item))},
		sieve: records.Sieve{States: request.States, Worker: request.Worker, Lost: request.Lost, Effort: pageEffort},
	}
	if request.Step != "" {
		step, err := j.step(request.Step)
		if err != nil {
			return nil, err
		}
		s.firstStep, s.lastStep = step.Number, step.Number
	}
	return s, nil
}

func (s *search) start() records.JobID {
	return records.JobID{Step: s.firstStep, Index: max(1, s.request.FromIndex)}
}

// candidate is a job that has passed the sieve. Its item has not been looked at.
type candidate struct {
	step         *plan.Step
	jobs         *records.StepJobs
	index, nanos int64
}

// each visits the candidates from a job on, while visit returns true and there is effort left. Unless it reaches the end,
// it gives the job from which to go on.
func (s *search) each(at records.JobID, visit func(candidate) (bool, error)) (next records.JobID, ended bool, err error) {
	for ; at.Step <= s.lastStep; at.Step, at.Index = at.Step+1, 1 {
		if s.sieve.Effort <= 0 {
			return at, false, nil
		}
		progress, err := records.StepRecordOf(s.view, s.ID, s.Plan, at.Step)
		if err != nil {
			return at, false, err
		}
		bounds := indexset.Span{First: at.Index, Last: progress.Counts.Total()}
		if index := s.request.Index; index != 0 {
			bounds = indexset.Span{First: max(bounds.First, index), Last: min(bounds.Last, index)}
		}
		step := s.Plan.Steps[at.Step]
		if bounds.First > bounds.Last || !s.sieve.MayPick(progress.Counts) || s.request.Item != "" && len(step.Columns) == 0 {
			continue
		}
		jobs := records.JobsOf(s.view, s.ID, at.Step, progress)
		var failure error
		at.Index, err = jobs.Sift(&s.sieve, bounds, func(index, nanos int64) (more bool) {
			more, failure = visit(candidate{step, jobs, index, nanos})
			return more && failure == nil
		})
		if failure != nil {
			return at, false, failure
		}
		if err != nil || at.Index <= bounds.Last {
			return at, false, err
		}
		s.sieve.Effort -= records.EffortOfRead
	}
	return at, true, nil
}

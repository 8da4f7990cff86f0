package progress

import (
	"iter"
	"path"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/actors/internal/indexset"
	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/locality"
	"github.com/muster/muster/actors/internal/placement"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/staging"
	"github.com/muster/muster/actors/internal/words"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// A staged job that reads large files is offered by itself, with those files, so that the Prorater can place it where they are.
// That is only a preference. So what cannot be read or worked out here is passed over, and is left for the job to report.

// maxSingled is the most ready jobs of a step that are looked at in one change, and the most that wait one by one.
const maxSingled = 4096

// located is what a staged workflow knows of its large files.
type located struct {
	catalog locality.Catalog
	// loaded says that the catalog has the files that were in the store.
	loaded bool
	// newlyReady holds, by step, the jobs that have become ready since the last offers.
	newlyReady map[int][]indexset.Span
}

// newLocated gives nil for a workflow that is not staged.
func newLocated(p *plan.Plan) *located {
	if !p.Spec.Stage {
		return nil
	}
	return &located{newlyReady: map[int][]indexset.Span{}}
}

// noteReady passes over a step that is checked first, since a check fetches nothing.
func (w *Workflow) noteReady(s *step, jobs indexset.Span) {
	if w.located != nil && s.offered && s.Check == nil {
		w.located.newlyReady[s.Number] = append(w.located.newlyReady[s.Number], jobs)
	}
}

// noteLargeOutputs is called with each result of a staged job. A job that was reused has left nothing on its worker.
func (w *Workflow) noteLargeOutputs(attempt *Attempt, result *wire.Result) {
	if result.Outcome != messages.Outcome_OUTCOME_SUCCEEDED {
		return
	}
	for _, output := range result.Outputs {
		if file, large := w.located.catalog.Add(attempt.Step.Number, output); large && !result.Reused {
			w.change.Queue.Made = append(w.change.Queue.Made, placement.Made{Worker: attempt.Worker, File: file.ID})
		}
	}
}

// LocateInputs gives the offers that a staged workflow has just flushed their large inputs. The view need not hold that
// change, nor its rows.
func (w *Workflow) LocateInputs(view records.View, queue *placement.Update, rows []records.Writes) {
	l := w.located
	defer clear(l.newlyReady)
	if !l.loaded {
		l.loaded = true
		w.loadCatalog(view)
	}
	if l.catalog.Empty() {
		return
	}
	finder := &inputFinder{view: withTables(view, rows), workflow: w.ID(), catalog: &l.catalog}
	var offers []placement.Offer
	for _, offer := range queue.Offers {
		s := &w.steps[offer.Step.Number]
		switch {
		case s.IsFunction() || s.IsGang() || offer.Step.CheckOf != nil:
		case s.HasCommonFiles():
			// A program fetches these once, and jobs that are offered one by one could not travel in runs.
		case offer.Index != 0:
			offer.Inputs = finder.inputsOf(s.Step, offer.Index)
		default:
			singles := w.single(finder, s, offer)
			offers = append(offers, singles...)
			offer.Count -= int64(len(singles))
			if offer.Count == 0 {
				continue
			}
		}
		offers = append(offers, offer)
	}
	queue.Offers = offers
}

func (w *Workflow) loadCatalog(view records.View) {
	catalog := &w.located.catalog
	submitted, _ := staging.Snapshot(view, w.plan.Spec)
	for _, file := range submitted {
		catalog.Add(locality.Submitter, file)
	}
	_ = records.EachOutputs(view, w.ID(), func(job records.JobID, files []*messages.StagedFile) {
		for _, file := range files {
			catalog.Add(job.Step, file)
		}
	})
}

// withTables adds the rows of a change to a view. They may be those of several steps.
func withTables(view records.View, rows []records.Writes) records.View {
	pieces := slices.Concat(rows...)
	for len(pieces) > 0 {
		end := records.FirstTableLength(pieces)
		view = records.WithTable(view, pieces[:end])
		pieces = pieces[end:]
	}
	return view
}

// single makes offers of their own for those of an offer's jobs that have large inputs.
func (w *Workflow) single(finder *inputFinder, s *step, offer placement.Offer) (singles []placement.Offer) {
	looks := min(offer.Count, maxSingled-s.singled.Len())
	for index := range w.takeNewlyReady(s, looks) {
		if inputs := finder.inputsOf(s.Step, index); len(inputs) > 0 {
			s.ready.MoveTo(&s.singled, indexset.One(index))
			s.queued--
			singles = append(singles, placement.Offer{Step: offer.Step, Revival: offer.Revival, Count: 1, Index: index, Inputs: inputs, Fresh: true})
		}
	}
	return singles
}

// takeNewlyReady yields at most limit of the step's jobs that have become ready and still are. None is yielded twice.
func (w *Workflow) takeNewlyReady(s *step, limit int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		spans := w.located.newlyReady[s.Number]
		defer func() { w.located.newlyReady[s.Number] = spans }()
		for limit > 0 && len(spans) > 0 {
			next, found := s.ready.Next(spans[0].First)
			if !found || next.First > spans[0].Last {
				spans = spans[1:]
				continue
			}
			spans[0].First = next.First + 1
			limit--
			if !yield(next.First) {
				return
			}
		}
	}
}

func (w *Workflow) placeSingled(view records.View, s *step, grant placement.Grant, now time.Time) error {
	job := indexset.One(grant.Index)
	if _, err := w.placeReady(view, s, job, grant, now); err != nil {
		return err
	}
	s.singled.Remove(job)
	s.placed.Add(job)
	return nil
}

// inputFinder finds the large files that the jobs of one workflow read.
type inputFinder struct {
	view     records.View
	workflow int64
	catalog  *locality.Catalog
	items    records.Items
}

func (f *inputFinder) inputsOf(planned *plan.Step, index int64) []locality.File {
	var reading locality.Reading
	for _, edge := range planned.Parents {
		if !edge.ByItem {
			reading.After = append(reading.After, edge.Step.Number)
		}
	}
	item, err := f.items.Of(f.view, f.workflow, planned, index)
	if err != nil {
		return nil
	}
	job := &jobfiles.Job{Step: planned, Index: index, Item: item}
	if planned.Files != nil {
		paths, patterns := job.Inputs()
		for _, pattern := range patterns {
			folder, _ := doublestar.SplitPattern(path.Clean(pattern))
			paths = append(paths, folder)
		}
		reading.Declared = locate(planned, append(paths, job.MadeInputs()...))
		for _, read := range planned.Files.Reads {
			if read.Gathered {
				reading.After = append(reading.After, read.Step.Number)
			}
		}
	}
	if args, err := job.Command(0); err == nil {
		reading.Named = locate(planned, words.In(args).Read)
	}
	return f.catalog.Inputs(reading)
}

func locate(planned *plan.Step, names []string) []string {
	for i, name := range names {
		names[i] = jobfiles.Locate(planned, name)
	}
	return names
}

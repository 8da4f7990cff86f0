package staging

import (
	"slices"
	"sync"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages/wire"
)

// These are the subjects of the caches.
type (
	submittedKey struct{}
	// revisedKey is for the plan after a number of revisions.
	revisedKey struct{ applied int }
	// declaredKey has the number of a step with each.from, or atSubmit.
	declaredKey struct {
		origin   int
		redoneIn int32
	}
	outputsKey struct{ attempt uint64 }
	stdinKey   struct {
		step    int
		revival int32
	}
	// These are for what a pattern finds in the snapshot, in what one job made, and among declared outputs.
	matchesKey     struct{ pattern pattern }
	madeMatchesKey struct {
		output   declaration
		redoneIn int32
		pattern  pattern
	}
	candidatesKey struct {
		declaredKey
		pattern pattern
	}
	// awaitedKey is for those of the candidates that a step waits for.
	awaitedKey struct {
		candidatesKey
		step int
	}
)

const atSubmit = -1

// submitted is what follows from a workflow's submit alone.
type submitted struct {
	spec     []byte
	plan     *plan.Plan
	user     string
	snapshot listing
	// lateOrigins holds the steps with each.from whose items lead to outputs.
	lateOrigins []*plan.Step

	mu sync.Mutex
	// waits remembers how steps wait for others.
	waits map[[2]*plan.Step]waiting
}

// workflow is a staged workflow as one view shows it.
type workflow struct {
	*submitted
	id     int64
	view   records.View
	reader *Reader
	steps  map[*plan.Step]*wire.StepRecord
	items  records.Items
}

func (r *Reader) workflow(view records.View, id int64) (*workflow, error) {
	w := &workflow{id: id, view: view, reader: r, steps: map[*plan.Step]*wire.StepRecord{}}
	var err error
	w.submitted, err = share(w, submittedKey{}, w.readSubmitted)
	return w, err
}

// share keeps what load gives for the workflow's other jobs.
func share[T any](w *workflow, subject any, load func() (T, int, error)) (T, error) {
	return cached(&w.reader.shared, sharedBytes, cacheKey{w.id, subject}, load)
}

// remember is share for what only some jobs need, and which must not displace what all do.
func remember[T any](w *workflow, subject any, load func() (T, int, error)) (T, error) {
	return cached(&w.reader.recent, recentBytes, cacheKey{w.id, subject}, load)
}

func (w *workflow) readSubmitted() (*submitted, int, error) {
	status, err := records.StatusOf(w.view, w.id)
	if err != nil {
		return nil, 0, err
	}
	s := &submitted{spec: slices.Clone(w.view.Get(records.Spec(w.id))), user: UserOf(status), waits: map[[2]*plan.Step]waiting{}}
	if s.plan, err = records.PlanOf(w.view, w.id); err != nil {
		return nil, 0, err
	}
	if s.snapshot, err = Snapshot(w.view, s.plan.Spec); err != nil {
		return nil, 0, err
	}
	for _, step := range s.plan.Steps {
		if step.HasLateOutputs() {
			s.lateOrigins = append(s.lateOrigins, step)
		}
	}
	return s, s.planBytes() + s.snapshot.weight(), nil
}

func (s *submitted) planBytes() int {
	const stepBytes = 2 << 10
	return 3*len(s.spec) + stepBytes*len(s.plan.Steps)
}

// recordOf gives nil for a step to which nothing has happened, or whose record its workflow's status implies.
func (w *workflow) recordOf(step *plan.Step) (record *wire.StepRecord, err error) {
	record, known := w.steps[step]
	if !known {
		record, err = records.Get[wire.StepRecord](w.view, records.Step(w.id, step.Number))
		w.steps[step] = record
	}
	return record, err
}

// decode gives the files of a record that holds.
func (w *workflow) decode(outputs records.Outputs) (listing, error) {
	const small = 1 << 10
	if outputs.Size() <= small {
		return outputs.Files()
	}
	return remember(w, outputsKey{outputs.Attempt()}, func() (listing, int, error) {
		files, err := outputs.Files()
		return files, listing(files).weight(), err
	})
}

// waiting is how the jobs of a step wait for those of another.
type waiting uint8

const (
	notAtAll waiting = iota
	// forItsItems is through steps that follow one another, and nothing else.
	forItsItems
	forAll
)

// waitingFor tells how a step waits for another, directly or not.
func (s *submitted) waitingFor(step, other *plan.Step) waiting {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, known := s.waits[[2]*plan.Step{step, other}]
	if known {
		return found
	}
	reached := map[*plan.Step]waiting{step: forItsItems}
	for next := []*plan.Step{step}; len(next) > 0 && found != forAll; next = next[1:] {
		for _, edge := range next[0].Parents {
			way := reached[next[0]]
			if !edge.ByItem {
				way = forAll
			}
			// What is known of a parent spares the walk above it, which in a long chain would take quadratic time.
			beyond, known := s.waits[[2]*plan.Step{edge.Step, other}]
			switch {
			case edge.Step == other:
				found = max(found, way)
			case known && beyond != notAtAll:
				found = max(found, way, beyond)
			case !known && reached[edge.Step] < way:
				reached[edge.Step] = way
				next = append(next, edge.Step)
			}
		}
	}
	const mostRemembered = 200_000
	if len(s.waits) >= mostRemembered {
		clear(s.waits)
	}
	s.waits[[2]*plan.Step{step, other}] = found
	return found
}

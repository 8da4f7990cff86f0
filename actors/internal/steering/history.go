package steering

import (
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// MaxHistory is the most bytes in all the changes of one workflow, which the leader keeps in memory.
const MaxHistory = messages.MaxRequest

// keptPlans is how many earlier plans a History keeps compiled.
const keptPlans = 8

// History tells the settings of any attempt of a workflow that has been changed. Attempts' ids only grow, so each revision
// notes the first that it applies to, and no job's record has to say anything.
type History struct {
	submitted *messages.Workflow
	revisions []*wire.RevisionRecord
	// plans is by the number of revisions that apply.
	plans map[int]*plan.Plan
}

// Begin starts the history of a workflow that is about to be changed for the first time.
func Begin(writes *records.Writes, workflow int64, submitted *messages.Workflow) *History {
	writes.Put(records.Submitted(workflow), submitted)
	return &History{submitted: submitted}
}

// Load gives nil for a workflow that has never been changed.
func Load(view records.View, workflow int64) (*History, error) {
	submitted, err := records.Get[messages.Workflow](view, records.Submitted(workflow))
	if submitted == nil {
		return nil, err
	}
	revisions, err := revisionsOf(view, workflow)
	return &History{submitted: submitted, revisions: revisions}, err
}

func revisionsOf(view records.View, workflow int64) (revisions []*wire.RevisionRecord, err error) {
	err = records.Scan(view, records.Revision(workflow, 0), records.Submitted(workflow).End(), func(_ []byte, r *wire.RevisionRecord) bool {
		revisions = append(revisions, r)
		return true
	})
	return revisions, err
}

// Applied says how many revisions apply to an attempt, and whether its workflow has any. It does not read the workflow itself.
func Applied(view records.View, workflow int64, attempt uint64) (applied int, revised bool, err error) {
	revisions, err := revisionsOf(view, workflow)
	return countApplied(revisions, attempt), len(revisions) > 0, err
}

func countApplied(revisions []*wire.RevisionRecord, attempt uint64) int {
	return sort.Search(len(revisions), func(i int) bool { return revisions[i].FirstAttempt == 0 || revisions[i].FirstAttempt > attempt })
}

// Binding gives the part of a change that an attempt keeps from its start to its end, or nil if there is none.
func Binding(change *messages.Change) *messages.Change {
	if proto.Size(change.Needs) == 0 && change.Timeout == nil && !SetsEnv(change) {
		return nil
	}
	return &messages.Change{Needs: change.Needs, Timeout: change.Timeout, Env: change.Env, ExpandedEnv: change.ExpandedEnv}
}

// IsFull reports whether the history has room for no more revisions. It may be nil.
func (h *History) IsFull() bool { return h != nil && len(h.revisions) >= messages.MaxRevisions }

// Fits reports whether the history stays within [MaxHistory] with one more change. It may be nil.
func (h *History) Fits(binding *messages.Change) bool {
	size := proto.Size(binding)
	if h != nil {
		for _, revision := range h.revisions {
			size += proto.Size(revision.Change)
		}
	}
	return size <= MaxHistory
}

// Add notes a change that [Binding] gave. It applies to no attempt until [History.Reach] is called.
func (h *History) Add(writes *records.Writes, workflow int64, binding *messages.Change, steps []int) {
	revision := &wire.RevisionRecord{Change: proto.CloneOf(binding)}
	for _, step := range steps {
		revision.Steps = append(revision.Steps, int32(step))
	}
	writes.Put(records.Revision(workflow, len(h.revisions)), revision)
	h.revisions = append(h.revisions, revision)
}

// Reach notes that an attempt has been granted with all the revisions so far in force.
func (h *History) Reach(writes *records.Writes, workflow int64, attempt uint64) {
	for i, revision := range slices.Backward(h.revisions) {
		if revision.FirstAttempt != 0 {
			return
		}
		revision.FirstAttempt = attempt
		writes.Put(records.Revision(workflow, i), revision)
	}
}

// StepOf gives the step as an attempt was given it. current is that step with all the revisions, and h may be nil. A job that an
// update has kept has the attempt 0, and was compared with the workflow as submitted.
func (h *History) StepOf(current *plan.Step, attempt uint64) (*plan.Step, error) {
	if h == nil {
		return current, nil
	}
	applied := countApplied(h.revisions, attempt)
	if applied == len(h.revisions) {
		return current, nil
	}
	p, err := h.PlanAfter(applied)
	if err != nil {
		return nil, err
	}
	return p.Steps[current.Number], nil
}

// PlanAfter gives the plan as it was after this many revisions.
func (h *History) PlanAfter(applied int) (*plan.Plan, error) {
	if known := h.plans[applied]; known != nil {
		return known, nil
	}
	spec := proto.CloneOf(h.submitted)
	for _, revision := range h.revisions[:applied] {
		for _, step := range revision.Steps {
			changeStep(spec.Steps[step], revision.Change)
		}
	}
	p, err := plan.Compile(spec)
	if err != nil {
		return nil, err
	}
	if h.plans == nil || len(h.plans) == keptPlans {
		h.plans = map[int]*plan.Plan{}
	}
	h.plans[applied] = p
	return p, nil
}

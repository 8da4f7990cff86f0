package actors

import (
	"slices"

	"github.com/muster/muster/actors/internal/claims"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// Working out a workflow's outputs means expanding the paths of every job. The goroutine of a submit or a retry does
// that, and leaves the claim on its call. Admission then only compares hashes, unless the claim is missing or out of date.

// prepareSubmit checks a workflow's outputs. It gives no claim if its uploads have not all arrived, which is for
// Admission to refuse.
func (l *Leader) prepareSubmit(p *plan.Plan) (claim *claims.Claim, err error) {
	if err := l.checkSnapshot(p); err != nil {
		return nil, err
	}
	if !p.HasOutputs() && !p.Spec.Stage {
		return nil, nil
	}
	usesUploads := slices.ContainsFunc(p.Steps, func(step *plan.Step) bool { return len(step.Uploads()) > 0 })
	if usesUploads {
		err = l.readStore(func(view records.View) error {
			if hasUploads(view, p) {
				claim, err = claims.OfSubmit(view, p)
			}
			return err
		})
	} else {
		claim, err = claims.OfSubmit(nil, p)
	}
	if err != nil {
		return nil, err
	}
	return claim, l.outputs.CatchUp(l.readStore)
}

func (l *Leader) readStore(read func(records.View) error) error {
	return l.config.Store.View(func(view View) error { return read(view) })
}

// hasUploads reports whether the view has all the rows that a plan names.
func hasUploads(view records.View, p *plan.Plan) bool {
	for _, step := range p.Steps {
		for _, table := range step.Uploads() {
			record, _ := records.Get[wire.UploadRecord](view, records.Upload(table.ID))
			if record == nil || record.Rows != table.Rows || int(record.Columns) != table.Columns {
				return false
			}
		}
	}
	return true
}

// prepareRetry reads the outputs of a workflow that a retry would revive. Any error is left for Admission to meet again.
func (l *Leader) prepareRetry(workflow int64) (claim *claims.Claim) {
	_ = l.readStore(func(view records.View) error {
		if view.Get(records.Feature(feature.Files)) == nil {
			return nil
		}
		status, err := records.StatusOf(view, workflow)
		if err != nil || status.EndedAt == nil || status.State == messages.State_STATE_SUCCEEDED {
			return err
		}
		p, err := records.PlanOf(view, workflow)
		if err == nil && p.HasOutputs() {
			claim, err = claims.OfStored(view, workflow, p)
		}
		return err
	})
	if claim != nil {
		_ = l.outputs.CatchUp(l.readStore)
	}
	return claim
}

// claimForSubmit gives a new workflow its outputs, or refuses it.
func (a *admission) claimForSubmit(view View, c *call, p *plan.Plan, id int64) error {
	if !p.HasOutputs() {
		return nil
	}
	if c.claim == nil {
		return messages.Refuse(messages.Refusal_CODE_UNAVAILABLE, "the upload of its items had not been committed")
	}
	return a.deps.outputs.Add(view, id, c.claim)
}

// claimForRetry does the same for a workflow that has ended, and is about to be revived.
func (a *admission) claimForRetry(view View, c *call, w *progress.Workflow) (err error) {
	status := w.Status()
	if !w.Plan().HasOutputs() || status.State == messages.State_STATE_SUCCEEDED {
		return nil
	}
	claim := c.claim
	if !claim.IsFor(status.Version) {
		if claim, err = claims.OfStored(view, w.ID(), w.Plan()); err != nil {
			return err
		}
	}
	return a.deps.outputs.Add(view, w.ID(), claim)
}

// plansWithOutputs gives what a registry of outputs starts from.
func plansWithOutputs(live []*progress.Workflow) map[int64]*plan.Plan {
	plans := map[int64]*plan.Plan{}
	for _, w := range live {
		if w.Plan().HasOutputs() {
			plans[w.ID()] = w.Plan()
		}
	}
	return plans
}

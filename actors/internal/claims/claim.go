package claims

import (
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages/wire"
)

// Claim is all the outputs of a workflow that are known.
type Claim struct {
	sets []*outputSet
	// version is that of the workflow's status when it was read, or 0 for a submit.
	version int64
}

// OfSubmit checks a workflow that has not been admitted. The view must have its uploads, and is read for nothing else.
func OfSubmit(view records.View, p *plan.Plan) (*Claim, error) {
	set, err := collectKnown(view, p, func(step *plan.Step) bool { return !step.HasLateItems() })
	if err != nil {
		return nil, err
	}
	return &Claim{sets: []*outputSet{set}}, nil
}

// OfStored reads the outputs of a workflow that is in the store, with the items that its steps have got so far.
func OfStored(view records.View, workflow int64, p *plan.Plan) (*Claim, error) {
	status, err := records.StatusOf(view, workflow)
	if err != nil {
		return nil, err
	}
	claim, err := OfSubmit(view, p)
	if err != nil {
		return nil, err
	}
	claim.version = status.Version
	for _, step := range p.Steps {
		if !step.HasLateOutputs() {
			continue
		}
		record, err := records.Get[wire.StepRecord](view, records.Step(workflow, step.Number))
		if err != nil {
			return nil, err
		}
		if record.GetExpanded() {
			set, err := collectLate(view, workflow, p, step)
			if err != nil {
				return nil, err
			}
			claim.sets = append(claim.sets, set)
		}
	}
	return claim, nil
}

// IsFor reports whether the claim, which may be nil, was read from this version of its workflow.
func (c *Claim) IsFor(version int64) bool { return c != nil && c.version == version }

// Check refuses what [OfSubmit] would, as far as that can be told without the uploads.
func Check(p *plan.Plan) error {
	_, err := collectKnown(nil, p, (*plan.Step).HasItemsAtHand)
	return err
}

package records_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAReferenceMeansTheLatestWorkflowThatItFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "ab", "b"}
		latest := map[string]int64{}
		var w records.Writes
		for i, name := range rapid.SliceOfN(rapid.SampledFrom(names), 0, 8).Draw(t, "names") {
			id := int64(253 + i)
			latest[name] = id
			w.Put(records.Status(id), &messages.WorkflowStatus{Id: id})
			w.Set(records.Named(name, id), nil)
			w.Set(records.By("by "+name, id), nil)
			w.SetKeyed("key "+name, nil, id)
		}
		s := storeOf(w)
		for _, name := range names {
			for _, ref := range []*messages.WorkflowRef{{Name: name}, {Submitter: "by " + name}, {Key: "key " + name}} {
				status, err := records.Find(s, ref)
				require.Equal(t, latest[name], status.GetId(), "%v", ref)
				if latest[name] == 0 {
					requireCode(t, messages.Refusal_CODE_NOT_FOUND, err)
				}
			}
		}
	})
}

func TestAReferenceToNothingIsInvalid(t *testing.T) {
	_, err := records.Find(&store{}, nil)
	requireCode(t, messages.Refusal_CODE_INVALID, err)
}

func TestANameThatRunsIntoTheIDOfAKeyFindsNothing(t *testing.T) {
	var w records.Writes
	w.Set(records.Named("a", 255), nil)
	_, err := records.Resolve(storeOf(w), &messages.WorkflowRef{Name: "a\x00\xff\xff\xff\xff\xff\xff\xff"})
	requireCode(t, messages.Refusal_CODE_NOT_FOUND, err)
}

func TestOnlyAWorkflowThatExistedIsCalledForgotten(t *testing.T) {
	var w records.Writes
	w.Put(records.Cluster(), &wire.ClusterRecord{LastWorkflow: 5, LostWorkflows: []*wire.IndexRun{{First: 2, Last: 4}}})
	for id := int64(-1); id <= 6; id++ {
		want := messages.Refusal_CODE_NOT_FOUND
		if id == 1 || id == 5 {
			want = messages.Refusal_CODE_FORGOTTEN
		}
		_, err := records.StatusOf(storeOf(w), id)
		requireCode(t, want, err)
	}
}

func TestAStepWithNoRecordWaitsWithAllItsJobs(t *testing.T) {
	compiled, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{{Run: echo, Gang: &messages.Gang{Size: 3}}}})
	require.NoError(t, err)
	record, err := records.StepRecordOf(&store{}, 1, compiled, 0)
	require.NoError(t, err)
	require.Equal(t, messages.State_STATE_WAITING, record.State)
	require.EqualExportedValues(t, &messages.Counts{Waiting: 3}, record.Counts)
	require.NotNil(t, record.Gang.GetStatus())
}

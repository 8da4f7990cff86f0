package family_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/family"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestAJobMaySubmitNothingThatRunsACommandOrTouchesAFile(t *testing.T) {
	of := func(step *messages.Step) *messages.Workflow {
		return &messages.Workflow{Steps: []*messages.Step{{Function: "f"}, step}}
	}
	require.NoError(t, family.Permit(of(&messages.Step{Function: "g", Candidates: []*messages.Candidate{{}}})))
	for name, spec := range map[string]*messages.Workflow{
		"no function": of(&messages.Step{}),
		"run":         of(&messages.Step{Function: "g", Run: []string{"true"}}),
		"shell":       of(&messages.Step{Function: "g", Shell: "true"}),
		"bash":        of(&messages.Step{Function: "g", Bash: "true"}),
		"candidate":   of(&messages.Step{Function: "g", Candidates: []*messages.Candidate{{}, {Shell: "true"}}}),
		"master":      of(&messages.Step{Function: "g", Gang: &messages.Gang{Master: &messages.Candidate{Bash: "true"}}}),
		"inputs":      of(&messages.Step{Function: "g", Inputs: []string{"a"}}),
		"outputs":     of(&messages.Step{Function: "g", Outputs: []*messages.Output{{Path: "a"}}}),
		"detector":    {CancelWhen: &messages.Detector{File: "a"}},
		"project":     {Project: "a"},
		"update":      {Updates: 1},
	} {
		require.Equal(t, messages.Refusal_CODE_DENIED, messages.CodeOf(family.Permit(spec)), name)
	}
}

func TestNoTwoJobsShareAChildsKeyOrAnUpload(t *testing.T) {
	seen := map[string]bool{}
	for _, parent := range []family.Parent{jobOf(1), jobOf(2), {Workflow: 1, Step: "t", Index: 1}, {Workflow: 1, Step: "s", Index: 2}} {
		for _, given := range []string{"k", "l", strings.Repeat("k", messages.MaxName)} {
			for _, name := range []string{parent.ChildKey("", given), parent.UploadID(given)} {
				require.False(t, seen[name], name)
				require.LessOrEqual(t, len(name), messages.MaxName)
				seen[name] = true
			}
		}
	}
	restored := family.Parent{Workflow: 9, Step: "a", Index: 1}
	require.Equal(t, family.Parent{Workflow: 1, Step: "a", Index: 1}.ChildKey("order", "k"), restored.ChildKey("order", "k"))
}

func TestWhenAChildThatIsSubmittedAgainIsRetried(t *testing.T) {
	failed := &messages.WorkflowStatus{State: messages.State_STATE_FAILED}
	cancelled := &messages.WorkflowStatus{State: messages.State_STATE_CANCELLED}
	first, second := &wire.ChildRecord{Attempt: 1}, &wire.ChildRecord{Attempt: 2}

	require.True(t, family.ShouldRetry(failed, first, second))
	require.False(t, family.ShouldRetry(failed, second, second))
	require.False(t, family.ShouldRetry(failed, second, first))
	require.False(t, family.ShouldRetry(&messages.WorkflowStatus{State: messages.State_STATE_RUNNING}, first, second))
	require.True(t, family.ShouldRetry(&messages.WorkflowStatus{State: messages.State_STATE_RUNNING, Counts: &messages.Counts{Failed: 1}}, first, second))
	require.False(t, family.ShouldRetry(cancelled, first, second))
	require.True(t, family.ShouldRetry(cancelled, first, &wire.ChildRecord{Attempt: 2, Revival: 1}))
	require.True(t, family.ShouldRetry(cancelled, &wire.ChildRecord{Attempt: 1, CancelledByJob: true}, second))
}

// chain is a store without end, in which each workflow is a child of the one before it.
type chain struct{ records.View }

func (chain) Get(key []byte) []byte {
	id := records.LastID(key)
	status := &messages.WorkflowStatus{Id: id}
	if id > 1 {
		status.Parent = jobOf(id - 1).Ref()
	}
	value, _ := proto.Marshal(status)
	return value
}

func jobOf(workflow int64) family.Parent {
	return family.Parent{Workflow: workflow, Step: "s", Index: 1}
}

func TestAJobReachesDownAndNotUpOrSideways(t *testing.T) {
	require.NoError(t, jobOf(3).Reach(chain{}, 4))
	require.NoError(t, jobOf(3).Reach(chain{}, 9))
	require.Error(t, jobOf(3).Reach(chain{}, 3))
	require.Error(t, jobOf(3).Reach(chain{}, 2))
	require.Error(t, family.Parent{Workflow: 3, Step: "s", Index: 2}.Reach(chain{}, 4))
}

func TestDepthIsBounded(t *testing.T) {
	require.NoError(t, jobOf(messages.MaxDepth).CheckDepth(chain{}))
	require.ErrorContains(t, jobOf(messages.MaxDepth+1).CheckDepth(chain{}), "limit of 1000 ancestors")
}

package environment

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

var withCards = &messages.WorkerInfo{Capacity: &messages.Resources{GpuIds: []string{"0", "1", "2"}}}

// attemptOf gives the second attempt at job 3 of a step of workflow 12.
func attemptOf(t *testing.T, step *messages.Step) *progress.Attempt {
	step.Name = "fit"
	step.Run = []string{"true"}
	compiled, err := plan.Compile(&messages.Workflow{Steps: []*messages.Step{step}})
	require.NoError(t, err)
	return &progress.Attempt{Workflow: 12, Step: compiled.Steps[0], Index: 3, Number: 2, Worker: "w"}
}

// valuesOf gives an assignment's variables, and fails if it names one twice.
func valuesOf(t *testing.T, a *wire.Assignment) map[string]string {
	values := map[string]string{}
	for _, entry := range a.Env {
		name, value, _ := strings.Cut(entry, "=")
		require.NotContains(t, values, name)
		values[name] = value
	}
	return values
}

func TestACommandIsToldWhichJobItIsWhateverItsStepSays(t *testing.T) {
	attempt := attemptOf(t, &messages.Step{
		Env:         map[string]string{"MUSTER_INDEX": "mine", "MUSTER_INDEXES": "kept"},
		ExpandedEnv: map[string]string{"MUSTER_STEP": "$HOME", "OUT": "$HOME"},
	})
	for range 2 { // The second time shows that the step, which all its jobs share, was not changed.
		a := &wire.Assignment{}
		Assign(a, attempt, nil)
		assert.Equal(t, map[string]string{
			"MUSTER_WORKFLOW": "12", "MUSTER_STEP": "fit", "MUSTER_INDEX": "3", "MUSTER_ATTEMPT": "2", "MUSTER_WORKER": "w",
			"MUSTER_INDEXES": "kept",
		}, valuesOf(t, a))
		assert.Equal(t, []string{"OUT=$HOME"}, a.ExpandedEnv)
	}
}

func TestACommandSeesOnlyTheGPUsThatItWasGiven(t *testing.T) {
	own := map[string]string{visibleDevices: "7"}
	for name, c := range map[string]struct {
		stepEnv  map[string]string
		given    []string
		expected string
	}{
		"some":                       {nil, []string{"1", "2"}, "1,2"},
		"none":                       {nil, nil, ""},
		"some, over the step's":      {own, []string{"1"}, "1"},
		"none, so the step's stands": {own, nil, "7"},
	} {
		a := &wire.Assignment{Resources: &messages.Resources{GpuIds: c.given}}
		Assign(a, attemptOf(t, &messages.Step{Env: c.stepEnv}), withCards)
		assert.Subset(t, valuesOf(t, a), map[string]string{visibleDevices: c.expected, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, name)
	}

	a := &wire.Assignment{}
	Assign(a, attemptOf(t, &messages.Step{}), &messages.WorkerInfo{})
	assert.NotContains(t, valuesOf(t, a), visibleDevices, "on a worker without GPUs")
}

func member() *wire.Assignment {
	return &wire.Assignment{
		Resources: &messages.Resources{MilliCpus: 2500, GpuIds: []string{"2"}},
		Membership: &wire.Membership{
			Rank: 3, Size: 4, LocalRank: 1, LocalSize: 2, Generation: 5, MasterAddress: "head", MasterPort: 29500,
			GroupRank: 6, GroupCount: 7,
		},
	}
}

func TestAGangMemberIsToldItsPlace(t *testing.T) {
	a := member()
	Assign(a, attemptOf(t, &messages.Step{Gang: &messages.Gang{Size: 4}, Env: map[string]string{"RANK": "x", "NODE_RANK": "mine"}}), nil)
	values := valuesOf(t, a)
	assert.Subset(t, values, map[string]string{
		"RANK": "3", "WORLD_SIZE": "4", "LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "head", "MASTER_PORT": "29500",
		"MUSTER_GENERATION": "5", "GROUP_RANK": "6", "NODE_RANK": "mine",
	})
	assert.NotContains(t, values, "TORCHELASTIC_RUN_ID")
}

func TestUnderTorchrunAMemberSeesItsGroupsGPUsAndTheWorkerMayOverrideTheTuning(t *testing.T) {
	a := member()
	a.Membership.GpuIds = []string{"0", "2"}
	step := &messages.Step{
		Gang: &messages.Gang{Size: 4, Torchrun: true, Restarts: new(int32(8))}, Retries: 1,
		Env: map[string]string{"TORCH_NCCL_ASYNC_ERROR_HANDLING": "0"},
	}
	Assign(a, attemptOf(t, step), withCards)
	assert.Subset(t, valuesOf(t, a), map[string]string{
		visibleDevices: "0,2", "GROUP_WORLD_SIZE": "7", "TORCHELASTIC_RUN_ID": "muster-12-1", "TORCHELASTIC_RESTART_COUNT": "4",
		"TORCHELASTIC_MAX_RESTARTS": "9", "OMP_NUM_THREADS": "2", "TORCH_NCCL_ASYNC_ERROR_HANDLING": "0",
	})
	assert.Equal(t, []string{"OMP_NUM_THREADS"}, a.WorkerOverrides, "the worker does not override what the step sets")
}

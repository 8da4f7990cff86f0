package warnings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/messages"
)

func needingGPUs(n float64) *messages.Needs { return &messages.Needs{Gpus: &n} }

func TestChoosingGPUsAndAskingForThemDrawsAWarning(t *testing.T) {
	chosen := map[string]string{visibleDevices: "1"}
	for _, step := range []*messages.Step{
		{Env: chosen, Needs: needingGPUs(1)},
		{ExpandedEnv: chosen, Needs: needingGPUs(0.5)},
		{Env: chosen, Candidates: []*messages.Candidate{{}, {Needs: needingGPUs(1)}}},
		{Env: chosen, Gang: &messages.Gang{Master: &messages.Candidate{Needs: needingGPUs(1)}}},
		{Shell: "CUDA_VISIBLE_DEVICES=0 python train.py", Needs: needingGPUs(1)},
		{Run: []string{"env", "CUDA_VISIBLE_DEVICES={}", "train"}, Needs: needingGPUs(1)},
	} {
		assert.Contains(t, chosenAndReservedGPUs(step), "--gpus", step)
	}
	for _, step := range []*messages.Step{
		{Env: chosen},
		{Env: chosen, Needs: needingGPUs(0)},
		{Shell: "echo $CUDA_VISIBLE_DEVICES", Needs: needingGPUs(1)},
		{Shell: "docker run -e CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES image", Needs: needingGPUs(1)},
		{Shell: "CUDA_VISIBLE_DEVICES= ./prepare; ./train", Needs: needingGPUs(1)},
	} {
		assert.Empty(t, chosenAndReservedGPUs(step), step)
	}
}

func TestAnotherOrderOfReservedGPUsDrawsAWarning(t *testing.T) {
	ordered := func(order string, gpus float64) string {
		return otherDeviceOrder(&messages.Step{Env: map[string]string{"CUDA_DEVICE_ORDER": order}, Needs: needingGPUs(gpus)})
	}
	assert.Contains(t, ordered("FASTEST_FIRST", 1), "PCI_BUS_ID")
	assert.Empty(t, ordered("PCI_BUS_ID", 1))
	assert.Empty(t, ordered("FASTEST_FIRST", 0))
}

func TestTorchrunUnderTorchrunDrawsAWarning(t *testing.T) {
	launched := func(command string, torchrun bool) string {
		return torchrunTwice(&messages.Step{Run: strings.Fields(command), Gang: &messages.Gang{Torchrun: torchrun}})
	}
	assert.Contains(t, launched("venv/bin/torchrun train.py", true), "python train.py")
	assert.NotEmpty(t, launched("python -m torch.distributed.run train.py", true))
	assert.Empty(t, launched("python torchrun_example.py", true))
	assert.Empty(t, launched("torchrun train.py", false))
}

func TestHiddenGPUsAreToldOfOnlyWhereTheyMayBeMissed(t *testing.T) {
	two := func() int { return 2 }
	python := &messages.Step{Run: []string{"python", "train.py"}}
	for _, step := range []*messages.Step{
		python,
		{Run: []string{"./train", "{}"}},
		{Run: []string{"printenv", visibleDevices}},
		{Run: []string{"env", "A=1", "nice", "julia"}},
		{Run: []string{"bash", "job.sh"}},
		{Run: []string{"sh", "-c", "cd x && ./train"}},
		{Shell: "zcat {} | whisper -"},
		{Shell: "{}"},
		{Bash: `echo "it's $(./score {})"`},
		{Candidates: []*messages.Candidate{{Run: python.Run}}},
	} {
		assert.Contains(t, HiddenGPUs([]*messages.Step{step}, two), "hides the 2 GPUs", step)
	}
	for _, steps := range [][]*messages.Step{
		{{Run: []string{"/bin/gzip", "-k", "cuda.log"}}},
		{{Run: []string{"sh", "-c", "echo a | wc -l"}}},
		{{Shell: `LC_ALL=C sort {} 2>&1 | awk '{print $1; n++}' > "{.} (sorted)"; echo $((1 + 2))`}},
		{{Bash: "# Count; then tell.\nfor f in *; do\n  n=$(wc -l < $f)\n  grep -c a \\\n  $f\ndone"}},
		{{Run: python.Run, Needs: needingGPUs(0)}},
		{python, {Run: python.Run, Needs: needingGPUs(1)}},
		{{Run: python.Run, Env: map[string]string{visibleDevices: ""}}},
		{{Shell: "CUDA_VISIBLE_DEVICES=$((MUSTER_SLOT - 1)) ./train"}},
	} {
		assert.Empty(t, HiddenGPUs(steps, two), steps)
	}
	assert.Empty(t, HiddenGPUs([]*messages.Step{python}, func() int { return 0 }))
}

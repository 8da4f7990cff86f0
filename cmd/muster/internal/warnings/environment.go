package warnings

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/messages"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

var environmentRules = []rule{
	eachStep(chosenAndReservedGPUs),
	eachStep(otherDeviceOrder),
	eachStep(torchrunTwice),
}

var (
	// ownGPUChoice is a command that sets the variable itself, and fixedGPUChoice one that sets it to an id or an item.
	ownGPUChoice   = regexp.MustCompile(`\b` + visibleDevices + `=`)
	fixedGPUChoice = regexp.MustCompile(`\b` + visibleDevices + `=["']?[\d{]`)
	// torchLauncher matches the programs that start a script's processes themselves.
	torchLauncher = regexp.MustCompile(`^(torchrun|torch\.distributed\.(run|launch))$`)
)

func chosenAndReservedGPUs(step *messages.Step) string {
	if !ReservesGPUs(step) {
		return ""
	}
	if _, isSet := stepVariable(step, visibleDevices); isSet {
		return visibleDevices + " is replaced by the GPUs that --gpus (gpus:) reserves; give only one of the two"
	}
	if slices.ContainsFunc(commandTexts(step), fixedGPUChoice.MatchString) {
		return "the command sets " + visibleDevices + ", so it may use GPUs that are reserved for other jobs; leave that to --gpus (gpus:)"
	}
	return ""
}

func otherDeviceOrder(step *messages.Step) string {
	order, isSet := step.Env["CUDA_DEVICE_ORDER"]
	if !isSet || order == "PCI_BUS_ID" || !ReservesGPUs(step) {
		return ""
	}
	return fmt.Sprintf("with CUDA_DEVICE_ORDER=%.40s a job may use another card than --gpus (gpus:) reserved; leave it out, or write PCI_BUS_ID", order)
}

func torchrunTwice(step *messages.Step) string {
	if !step.Gang.GetTorchrun() {
		return ""
	}
	for _, text := range commandTexts(step) {
		if slices.ContainsFunc(strings.Fields(text), func(word string) bool { return torchLauncher.MatchString(path.Base(word)) }) {
			return "--torchrun (torchrun:) takes the place of the torchrun program, which would start every process again; run the script itself, as in: python train.py"
		}
	}
	return ""
}

func stepVariable(step *messages.Step, name string) (string, bool) {
	if value, isSet := step.ExpandedEnv[name]; isSet {
		return value, true
	}
	value, isSet := step.Env[name]
	return value, isSet
}

// ReservesGPUs reports whether a job of the step may be given GPUs.
func ReservesGPUs(step *messages.Step) bool { return slices.ContainsFunc(allNeeds(step), asksForGPUs) }

func asksForGPUs(needs *messages.Needs) bool { return needs.GetGpus() > 0 }

// variantsOf gives a step's own needs and command, and then those of its candidates or its gang's master.
func variantsOf(step *messages.Step) []*messages.Candidate {
	own := &messages.Candidate{Needs: step.Needs, Run: step.Run, Shell: step.Shell, Bash: step.Bash}
	variants := append([]*messages.Candidate{own}, step.Candidates...)
	if master := step.Gang.GetMaster(); master != nil {
		variants = append(variants, master)
	}
	return variants
}

func allNeeds(step *messages.Step) (needs []*messages.Needs) {
	for _, variant := range variantsOf(step) {
		needs = append(needs, variant.Needs)
	}
	return needs
}

func commandTexts(step *messages.Step) (texts []string) {
	for _, variant := range variantsOf(step) {
		texts = append(texts, strings.Join(variant.Run, " ")+variant.Shell+variant.Bash)
	}
	return texts
}

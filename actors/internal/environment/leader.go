// Package environment decides a command's environment variables.
//
// The leader gives those that follow from the workflow and the placement, with [Assign]. The worker adds what only it
// knows, with [Complete]. An assignment never names a variable twice.
package environment

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// Assign gives the assignment of a command its variables.
func Assign(a *wire.Assignment, attempt *progress.Attempt, worker *messages.WorkerInfo) {
	const usualCount = 8
	step := attempt.Step
	a.Env = append(make([]string, 0, len(step.Env)+usualCount), step.Env...)
	a.ExpandedEnv = step.ExpandedEnv
	v := variables{a: a, step: step.Spec}
	// A resident program is told nothing that holds for only some of its jobs.
	servesOneStep := step.Spec.ResidentGroup == ""
	if servesOneStep {
		v.force("MUSTER_WORKFLOW", decimal(attempt.Workflow))
		v.force("MUSTER_STEP", step.Name)
	}
	if !step.IsResident() {
		v.force("MUSTER_INDEX", decimal(attempt.Index))
		v.force("MUSTER_ATTEMPT", decimal(attempt.Number))
	}
	v.force("MUSTER_WORKER", attempt.Worker)
	if attempt.DueAt != nil && servesOneStep {
		v.force("MUSTER_DUE_AT", attempt.DueAt.AsTime().Format(time.RFC3339))
	}
	if a.Membership != nil {
		v.addGang(a.Membership)
	}
	if step.Spec.Gang.GetTorchrun() {
		v.addTorchrun(attempt)
	}
	if len(worker.GetCapacity().GetGpuIds()) > 0 {
		v.addGPUs()
	}
}

// variables adds environment variables to an assignment that already holds its step's own.
type variables struct {
	a    *wire.Assignment
	step *messages.Step
}

func (v variables) stepSets(name string) bool {
	_, plain := v.step.Env[name]
	_, expanded := v.step.ExpandedEnv[name]
	return plain || expanded
}

// force sets a variable whatever the step says.
func (v variables) force(name, value string) {
	if v.stepSets(name) {
		v.a.Env = slices.DeleteFunc(v.a.Env, named(name))
		v.a.ExpandedEnv = slices.DeleteFunc(slices.Clone(v.a.ExpandedEnv), named(name))
	}
	v.a.Env = append(v.a.Env, name+"="+value)
}

// offer sets a variable unless the step does.
func (v variables) offer(name, value string) {
	if !v.stepSets(name) {
		v.a.Env = append(v.a.Env, name+"="+value)
	}
}

// suggest sets a variable unless the step or the worker's own environment does.
func (v variables) suggest(name, value string) {
	if !v.stepSets(name) {
		v.a.Env = append(v.a.Env, name+"="+value)
		v.a.WorkerOverrides = append(v.a.WorkerOverrides, name)
	}
}

func (v variables) addGang(m *wire.Membership) {
	v.force("RANK", decimal(m.Rank))
	v.force("WORLD_SIZE", decimal(m.Size))
	v.force("LOCAL_RANK", decimal(m.LocalRank))
	v.force("LOCAL_WORLD_SIZE", decimal(m.LocalSize))
	v.force("MASTER_ADDR", m.MasterAddress)
	v.force("MASTER_PORT", decimal(m.MasterPort))
	v.force("MUSTER_GENERATION", decimal(m.Generation))
	v.offer("GROUP_RANK", decimal(m.GroupRank))
	v.offer("NODE_RANK", decimal(m.GroupRank))
}

// addTorchrun adds the remaining variables that torchrun's agent gives its processes. It leaves out
// TORCHELASTIC_ERROR_FILE, which names a file that only the agent would read.
func (v variables) addTorchrun(attempt *progress.Attempt) {
	m, step := v.a.Membership, attempt.Step
	v.offer("GROUP_WORLD_SIZE", decimal(m.GetGroupCount()))
	v.offer("ROLE_NAME", "default")
	v.offer("ROLE_RANK", decimal(m.GetRank()))
	v.offer("ROLE_WORLD_SIZE", decimal(m.GetSize()))
	v.offer("TORCHELASTIC_RUN_ID", "muster-"+decimal(attempt.Workflow)+"-"+strconv.Itoa(step.Number+1))
	v.offer("TORCHELASTIC_RESTART_COUNT", decimal(m.GetGeneration()-1))
	v.offer("TORCHELASTIC_MAX_RESTARTS", decimal(step.GangRestarts()+step.Spec.Retries))
	// There is no agent to serve the store, so rank 0 must.
	v.offer("TORCHELASTIC_USE_AGENT_STORE", "False")
	v.suggest("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")
	if m.GetSize() > 1 && !step.Spec.Gang.Spread {
		// Otherwise each member would start a thread for every core of the machine.
		v.suggest("OMP_NUM_THREADS", wholeCores(v.a.Resources))
	}
}

func (v variables) addGPUs() {
	// Muster's GPU ids are those of nvidia-smi, which numbers cards by PCI bus. By default CUDA numbers them fastest
	// first.
	v.offer("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
	ids := v.a.Resources.GetGpuIds()
	if shared := v.a.Membership.GetGpuIds(); len(shared) > 0 {
		ids = shared
	}
	if len(ids) > 0 {
		v.force(visibleDevices, strings.Join(ids, ","))
	} else {
		v.offer(visibleDevices, "")
	}
}

// wholeCores returns the job's CPUs rounded down, but at least 1, so that it is valid as a program's thread count.
func wholeCores(r *messages.Resources) string { return decimal(max(1, r.GetMilliCpus()/1000)) }

func decimal[N int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// named matches the entries, written as NAME=VALUE, of one variable.
func named(name string) func(entry string) bool {
	return func(entry string) bool {
		rest, found := strings.CutPrefix(entry, name)
		return found && strings.HasPrefix(rest, "=")
	}
}

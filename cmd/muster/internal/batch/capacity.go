package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

// workerFor configures the private worker. With -j it has exactly that many slots, and claims enough cores to fill
// them, unless some job needs more than the machine has. The limit is set on the worker and not on the step, so that a
// resumed run can use a different one.
func workerFor(steps []*messages.Step, jobs int32, cores int) cluster.WorkerConfig {
	worker := cluster.WorkerConfig{Commands: true, Slots: int(jobs)}
	var widest float64
	for _, step := range steps {
		fitting := slices.DeleteFunc(cpusOf(step), func(cpus float64) bool { return cpus > float64(cores) })
		// One candidate that fits will do, but a gang needs its master as well as its mappers.
		if len(fitting) == 0 || step.Gang != nil && len(fitting) < len(cpusOf(step)) {
			return worker
		}
		widest = max(widest, slices.Max(fitting))
	}
	if jobs > 0 {
		worker.CPUs = max(float64(jobs)*widest, float64(cores))
	}
	return worker
}

// cpusOf gives the cores that each candidate of a step needs, or each kind of member of a gang.
func cpusOf(step *messages.Step) []float64 {
	own := func(needs *messages.Needs, otherwise float64) float64 {
		if needs == nil || needs.Cpus == nil {
			return otherwise
		}
		return *needs.Cpus
	}
	cpus := []float64{own(step.Needs, 1)}
	if gang := step.Gang; gang != nil {
		return append([]float64{own(gang.Master.GetNeeds(), cpus[0])}, cpus...)[:min(2, gang.Size)]
	}
	for _, candidate := range step.Candidates {
		cpus = append(cpus, own(candidate.Needs, cpus[0]))
	}
	return cpus[min(1, len(step.Candidates)):]
}

// checkNeeds refuses needs that the private worker could never meet. Only a leader can tell that, and only for a
// workflow that it has accepted. So the needs are submitted to a throwaway node, as stand-in steps that never start.
// That way no other step begins, and the run's own directory is left as it was.
func (b *Batch) checkNeeds(ctx context.Context, config cluster.Config, steps []*messages.Step) (err error) {
	standIns := standInsFor(steps)
	if len(standIns) == 0 {
		return nil
	}
	config.Dir, config.Worker.Name = "", target.Host()
	node, err := cluster.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	if _, err := messages.Call(ctx, node, &messages.DrainRequest{Worker: config.Worker.Name}); err != nil {
		return err
	}
	response, err := cluster.Submit(ctx, node, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: standIns}})
	if len(response.GetWarnings()) > 0 {
		return b.tooMuch(response.Warnings, steps)
	}
	return err
}

// standInsFor returns a stand-in for each step that states any needs, with only its name and its needs.
func standInsFor(steps []*messages.Step) []*messages.Step {
	var standIns []*messages.Step
	for _, step := range steps {
		if mayBeReused(step) {
			step = labelsOf(step)
		}
		if proto.Size(step.Needs) == 0 && len(step.Candidates) == 0 && step.Gang == nil {
			continue
		}
		// Naming a step is left to the leader, which names it after its program.
		standIn := &messages.Step{Name: step.Name, Needs: lowestRung(step.Needs), Run: []string{programOf(step)}}
		for _, candidate := range step.Candidates {
			standIn.Candidates = append(standIn.Candidates, &messages.Candidate{Needs: lowestRung(candidate.Needs)})
		}
		if gang := step.Gang; gang != nil {
			standIn.Gang = &messages.Gang{Size: gang.Size, Spread: gang.Spread, Master: &messages.Candidate{Needs: gang.Master.GetNeeds()}}
		}
		standIns = append(standIns, standIn)
	}
	return standIns
}

// lowestRung leaves out the larger sizes of memory, which no job may turn out to need.
func lowestRung(needs *messages.Needs) *messages.Needs {
	lowest := proto.CloneOf(needs)
	if lowest != nil {
		lowest.MemoryLadder = nil
	}
	return lowest
}

// labelsOf gives a step that needs only what checking this one's jobs for reuse does.
func labelsOf(step *messages.Step) *messages.Step {
	return &messages.Step{Name: step.Name, Run: []string{programOf(step)}, Needs: &messages.Needs{Where: step.Needs.GetWhere()}}
}

func programOf(step *messages.Step) string {
	words := append(slices.Clone(step.Run), strings.Fields(step.Shell+step.Bash)...)
	return cmp.Or(append(words, "command")...)
}

func (b *Batch) tooMuch(warnings []string, steps []*messages.Step) error {
	advice := "Ask for less, or run it on a cluster that has such a worker"
	var members int32
	for _, step := range steps {
		members = max(members, step.Gang.GetSize())
	}
	if members > 1 {
		advice += fmt.Sprintf("\nIf only cores or slots are short, -j %d lets a gang of that size share them, if `ulimit -n` allows four descriptors a member", members)
	}
	machines := "this machine"
	if b.pool != nil {
		machines = "these hosts"
	}
	return exit.Usage.Errorf("%s cannot run the workflow: %s\n%s", machines, strings.Join(warnings, "; and "), advice)
}

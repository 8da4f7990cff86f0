package query

import (
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/histogram"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// Usage answers GetUsage. It compiles the plan afresh, because what the steps ask for may have been changed.
func Usage(view records.View, request *messages.GetUsageRequest) (*messages.GetUsageResponse, error) {
	status, err := records.Find(view, request.Workflow)
	if err != nil {
		return nil, err
	}
	j := &Jobs{ID: status.Id}
	j.Plan, err = records.PlanOf(view, j.ID)
	if err != nil {
		return nil, err
	}
	steps, err := j.stepsForUsage(request)
	if err != nil {
		return nil, err
	}
	response, size := &messages.GetUsageResponse{}, 0
	var tally usageTally
	for _, step := range steps {
		if size > pageBytes {
			response.NextPageToken = strconv.Itoa(step.Number)
			break
		}
		progress, err := records.StepRecordOf(view, j.ID, j.Plan, step.Number)
		if err != nil {
			return nil, err
		}
		usage, err := tally.sumUp(step, records.JobsOf(view, j.ID, step.Number, progress))
		if err != nil {
			return nil, err
		}
		if usage.Jobs > 0 {
			response.Steps = append(response.Steps, usage)
			size += proto.Size(usage)
		}
	}
	return response, nil
}

func (j *Jobs) stepsForUsage(request *messages.GetUsageRequest) ([]*plan.Step, error) {
	if request.Step != "" {
		step, err := j.step(request.Step)
		return []*plan.Step{step}, err
	}
	if request.PageToken == "" {
		return j.Plan.Steps, nil
	}
	first, err := strconv.Atoi(request.PageToken)
	if err != nil || first < 0 || first > len(j.Plan.Steps) {
		return nil, badToken(request.PageToken)
	}
	return j.Plan.Steps[first:], nil
}

// usageTally is used for one step after another.
type usageTally struct{ seconds, cores, memory histogram.Histogram }

func (t *usageTally) sumUp(step *plan.Step, jobs *records.StepJobs) (*messages.StepUsage, error) {
	usage := &messages.StepUsage{Step: step.Name, Needs: mostAskedFor(step), Timeout: step.Spec.Timeout, Gang: step.IsGang()}
	err := jobs.EachUse(func(use records.Use) {
		usage.Jobs++
		// A job that was too quick for the clock still counts among the times.
		running := float64(max(1, use.RunningNanos))
		t.seconds.Add(running / float64(time.Second))
		t.memory.Add(float64(use.PeakMemory))
		if use.RunningNanos > 0 {
			t.cores.Add(float64(use.CPUNanos) / running)
		}
		if use.Outcome == messages.Outcome_OUTCOME_TIMED_OUT {
			usage.TimedOut++
		}
		if use.Outcome == messages.Outcome_OUTCOME_OUT_OF_MEMORY {
			usage.OutOfMemory++
		}
	})
	usage.Seconds = t.seconds.Take()
	usage.Cores = t.cores.Take()
	usage.MemoryBytes = t.memory.Take()
	return usage, err
}

// mostAskedFor gives a step's needs, with the most cores and the most memory that any of its candidates asks for.
func mostAskedFor(step *plan.Step) *messages.Needs {
	overrides := step.Spec.Candidates
	if step.IsGang() {
		overrides = []*messages.Candidate{nil, step.Spec.Gang.Master}
	}
	if len(overrides) == 0 {
		return step.Spec.Needs
	}
	most := plan.Override(step.Spec.Needs, overrides[0].GetNeeds())
	for _, candidate := range overrides {
		needs := plan.Override(step.Spec.Needs, candidate.GetNeeds())
		if needs.GetMemory() > most.GetMemory() {
			most.Memory = needs.Memory
			most.MemoryLadder = needs.MemoryLadder
			most.EnforceMemory = needs.EnforceMemory
		}
		if askedCPUs(needs) > askedCPUs(most) {
			most.Cpus = needs.Cpus
		}
	}
	return most
}

func askedCPUs(needs *messages.Needs) float64 {
	if needs.Cpus == nil {
		return 1
	}
	return *needs.Cpus
}

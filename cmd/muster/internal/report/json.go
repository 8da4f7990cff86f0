package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/messages"
)

// The types below are what --json prints. Scripts rely on them, so fields are only ever added.
// Text that does not apply is empty, a number that is unknown is null, and a time that has not come is left out.

// JSONLines writes each element, in its shape, on a line of its own.
func JSONLines[T, Shape any](out io.Writer, list iter.Seq2[T, error], shape func(T) Shape) error {
	buffer := bufio.NewWriter(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	for element, err := range list {
		if err == nil {
			err = encoder.Encode(shape(element))
		}
		if err != nil {
			_ = buffer.Flush() // Flush so that the output ends with a whole line.
			return err
		}
	}
	return buffer.Flush()
}

// WorkflowJSON is a workflow. It has steps only when one workflow is asked for.
type WorkflowJSON struct {
	ID          int64       `json:"id"`
	Name        string      `json:"name"`
	State       string      `json:"state"`
	Reason      string      `json:"reason"`
	Counts      countsJSON  `json:"counts"`
	Reused      int64       `json:"reused"`
	Paused      bool        `json:"paused"`
	Weight      float64     `json:"weight"`
	Submitter   string      `json:"submitter"`
	Schedule    string      `json:"schedule"`
	DueAt       time.Time   `json:"due_at,omitzero"`
	SubmittedAt time.Time   `json:"submitted_at"`
	StartsAt    time.Time   `json:"starts_at,omitzero"`
	EndedAt     time.Time   `json:"ended_at,omitzero"`
	CancelledAt time.Time   `json:"cancelled_at,omitzero"`
	Parent      *parentJSON `json:"parent,omitzero"`
	Steps       []stepJSON  `json:"steps,omitzero"`
}

type parentJSON struct {
	Workflow int64  `json:"workflow"`
	Step     string `json:"step"`
	Index    int64  `json:"index"`
}

func shapeParent(job *messages.JobRef) *parentJSON {
	if job == nil {
		return nil
	}
	return &parentJSON{job.Workflow, job.Step, job.Index}
}

type countsJSON struct {
	Waiting   int64 `json:"waiting"`
	Running   int64 `json:"running"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Skipped   int64 `json:"skipped"`
}

type stepJSON struct {
	Name     string        `json:"name"`
	State    string        `json:"state"`
	Reason   string        `json:"reason"`
	Counts   countsJSON    `json:"counts"`
	Reused   int64         `json:"reused"`
	Failures []failureJSON `json:"failures"`
	Gang     *gangJSON     `json:"gang,omitzero"`
	Fetching *fetchesJSON  `json:"fetching,omitzero"`
	Resident bool          `json:"resident,omitzero"`
}

type failureJSON struct {
	Cause    string  `json:"cause"`
	Count    int64   `json:"count"`
	Examples []int64 `json:"examples"`
}

// ShapeStatus shapes a workflow without its steps.
func ShapeStatus(w *messages.WorkflowStatus) WorkflowJSON {
	return WorkflowJSON{
		ID: w.Id, Name: w.Name, State: w.State.Word(), Paused: w.Paused, Reason: w.Reason, Counts: shapeCounts(w.Counts), Reused: w.Reused, Submitter: w.Submitter,
		Schedule: w.Schedule, DueAt: fromTimestamp(w.DueAt),
		SubmittedAt: fromTimestamp(w.SubmittedAt), EndedAt: fromTimestamp(w.EndedAt), CancelledAt: fromTimestamp(w.CancelledAt),
		StartsAt: fromTimestamp(w.StartsAt),
		Parent:   shapeParent(w.Parent),
		Weight:   cmp.Or(w.Weight, 1),
	}
}

// ShapeWorkflow shapes a workflow with its steps.
func ShapeWorkflow(workflow *messages.GetWorkflowResponse) WorkflowJSON {
	shaped := ShapeStatus(workflow.Status)
	for _, step := range workflow.Steps {
		failures := make([]failureJSON, len(step.Failures))
		for i, group := range step.Failures {
			failures[i] = failureJSON{group.Cause, group.Count, append([]int64{}, group.Examples...)}
		}
		shaped.Steps = append(shaped.Steps, stepJSON{step.Name, step.State.Word(), step.Reason, shapeCounts(step.Counts), step.Reused, failures, shapeGang(step), shapeFetches(step.Fetching), step.Resident})
	}
	return shaped
}

func shapeCounts(c *messages.Counts) countsJSON {
	return countsJSON{c.GetWaiting(), c.GetRunning(), c.GetSucceeded(), c.GetFailed(), c.GetCancelled(), c.GetSkipped()}
}

// JobJSON is a job.
type JobJSON struct {
	Step     string            `json:"step"`
	Index    int64             `json:"index"`
	State    string            `json:"state"`
	Params   map[string]string `json:"params"`
	Attempts []attemptJSON     `json:"attempts"`
	Error    string            `json:"error"`
	Reused   bool              `json:"reused"`
	Why      string            `json:"why"`
	StartsAt time.Time         `json:"starts_at,omitzero"`
	Progress *progressJSON     `json:"progress,omitzero"`
	Parked   bool              `json:"parked,omitzero"`
	Fetching *jobFetchingJSON  `json:"fetching,omitzero"`
}

type attemptJSON struct {
	Number      int32     `json:"number"`
	Worker      string    `json:"worker"`
	Outcome     string    `json:"outcome"`
	ExitCode    *int32    `json:"exit_code"`
	StartedAt   time.Time `json:"started_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	PeakMemory  *int64    `json:"peak_memory_bytes"`
	MemoryLimit int64     `json:"memory_limit_bytes,omitzero"`
	LogBytes    *int64    `json:"log_bytes"`
	Candidate   int32     `json:"candidate"`
	Error       string    `json:"error"`
	StderrTail  string    `json:"stderr_tail"`
	Leftovers   []string  `json:"leftovers"`
	Why         string    `json:"why"`
	Notices     []string  `json:"notices"`
	CPUSeconds  *float64  `json:"cpu_seconds"`
}

// ShapeJob shapes a job with all its attempts.
func ShapeJob(job *messages.Job) JobJSON {
	shaped := JobJSON{
		Step: job.Step, Index: job.Index, State: job.State.Word(), Params: map[string]string{}, Attempts: make([]attemptJSON, len(job.Attempts)),
		Error: job.Error, Reused: job.Reused, Why: WhyItRan(job), StartsAt: fromTimestamp(job.StartsAt), Progress: shapeProgress(job.Progress),
		Parked: job.Parked, Fetching: shapeJobFetching(job.Fetching),
	}
	for i, name := range parameterNames(job) {
		shaped.Params[name] = job.Params[i].Value
	}
	for i, a := range job.Attempts {
		shaped.Attempts[i] = attemptJSON{
			Number: a.Number, Worker: a.Worker, Outcome: a.Outcome.Word(), ExitCode: a.ExitCode,
			StartedAt: fromUnixNano(a.StartedUnixNano), EndedAt: fromUnixNano(a.EndedUnixNano),
			Candidate: a.Candidate, Error: a.Error, StderrTail: a.StderrTail, Leftovers: append([]string{}, a.Leftovers...),
			MemoryLimit: a.MemoryLimit, Why: a.Why, Notices: append([]string{}, a.Notices...),
		}
		if a.PeakMemory > 0 {
			shaped.Attempts[i].PeakMemory = &a.PeakMemory
		}
		if a.CpuNanos > 0 {
			shaped.Attempts[i].CPUSeconds = new(time.Duration(a.CpuNanos).Seconds())
		}
		if !output.Unsized(a) {
			shaped.Attempts[i].LogBytes = &a.LogBytes
		}
	}
	return shaped
}

// WorkerJSON is a worker.
type WorkerJSON struct {
	Name      string            `json:"name"`
	State     string            `json:"state"`
	Accepting bool              `json:"accepting"`
	Quality   float64           `json:"quality"`
	Draining  bool              `json:"draining"`
	Running   int32             `json:"running"`
	Capacity  resourcesJSON     `json:"capacity"`
	Used      resourcesJSON     `json:"used"`
	Labels    map[string]string `json:"labels"`
	Features  []string          `json:"features"`
	Slots     int32             `json:"slots"`

	BelowMinQuality bool  `json:"below_min_quality"`
	Exhausted       bool  `json:"exhausted"`
	Parked          int32 `json:"parked"`

	TimeLeft  *float64  `json:"time_left_seconds"`
	OfflineAt time.Time `json:"offline_at,omitzero"`
}

type resourcesJSON struct {
	CPUs   float64 `json:"cpus"`
	Memory int64   `json:"memory_bytes"`
	GPUs   float64 `json:"gpus"`
}

// ShapeWorker shapes a worker.
func ShapeWorker(w *messages.WorkerStatus) WorkerJSON {
	has, labels := w.Info.GetCapacity(), w.Info.GetLabels()
	if labels == nil {
		labels = map[string]string{}
	}
	var timeLeft *float64
	if w.TimeLeft != nil {
		timeLeft = new(w.TimeLeft.AsDuration().Seconds())
	}
	return WorkerJSON{
		Name: w.Info.GetName(), State: w.State.Word(), Accepting: w.Accepting, Quality: w.Quality, Draining: w.Draining, Running: w.Running,
		Capacity: resourcesJSON{fromMilli(has.GetMilliCpus()), has.GetMemory(), float64(len(has.GetGpuIds()))},
		Used:     resourcesJSON{fromMilli(w.Used.GetMilliCpus()), w.Used.GetMemory(), fromMilli(w.Used.GetMilliGpus())},
		Labels:   labels,
		Features: append([]string{}, w.Info.GetFeatures()...),
		Slots:    w.Info.GetSlots(),

		BelowMinQuality: w.BelowMinQuality, Exhausted: w.Exhausted, Parked: w.Parked,
		TimeLeft: timeLeft, OfflineAt: fromTimestamp(w.OfflineAt),
	}
}

// ServerJSON is a server.
type ServerJSON struct {
	Address   string   `json:"address"`
	Leader    bool     `json:"leader"`
	Voter     bool     `json:"voter"`
	Reachable bool     `json:"reachable"`
	Lag       *uint64  `json:"lag"`
	DiskError string   `json:"disk_error,omitempty"`
	Ready     *bool    `json:"ready"`
	Problem   string   `json:"problem,omitempty"`
	Features  []string `json:"features"`
}

// ShapeServer shapes a server.
func ShapeServer(s *messages.Server) ServerJSON {
	return ServerJSON{s.Address, s.Leader, s.Voter, s.Reachable, s.Lag, s.DiskError, s.Ready, s.Problem, append([]string{}, s.Features...)}
}

// WaitJSON is what a step waits for.
type WaitJSON struct {
	Step       string `json:"step"`
	Jobs       int64  `json:"jobs"`
	Reason     string `json:"reason"`
	Impossible bool   `json:"impossible"`
}

// ShapeWait shapes a wait.
func ShapeWait(w *messages.Wait) WaitJSON { return WaitJSON{w.Step, w.Jobs, w.Reason, w.Impossible} }

func fromTimestamp(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func fromUnixNano(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

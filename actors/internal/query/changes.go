package query

import (
	"cmp"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

// Changes builds one response of a watch. Its status has EndedAt set only if no finished job is left to send.
func (j *Jobs) Changes(view records.View, request *messages.WatchRequest, after int64) (*messages.WatchResponse, error) {
	status, err := records.StatusOf(view, j.ID)
	response := &messages.WatchResponse{Status: status, Version: status.GetVersion()}
	if err != nil || !request.WithJobs {
		return response, err
	}
	changes := changes{Jobs: j, view: view, request: request, response: response}
	enough := maxJobsPage
	if request.EnoughJobs > 0 {
		enough = min(enough, int(request.EnoughJobs))
	}
	var failure error
	err = records.EachFinished(view, status, min(max(after, 0), status.Version)+1, func(version int64, finishes []records.Finish) bool {
		if changes.size > pageBytes || changes.count >= enough {
			response.Version, status.EndedAt = version-1, nil
			return false
		}
		for i := 0; i < len(finishes) && failure == nil; i++ {
			failure = changes.add(finishes[i])
		}
		return failure == nil
	})
	return response, cmp.Or(err, failure)
}

// changes is a response of a watch that is being filled with finished jobs.
type changes struct {
	*Jobs
	view     records.View
	request  *messages.WatchRequest
	response *messages.WatchResponse
	// count and size are the jobs and, roughly, the bytes in the response.
	count, size int
	// reader is for the step that was read last.
	reader *records.StepJobs
	step   int
	// lastJob is that step's last job. A step that was redone may have had more before.
	lastJob int64
	// run is the last of the response's results.
	run *messages.ResultRun
}

func (c *changes) add(finish records.Finish) error {
	step := c.Plan.Steps[finish.Step]
	if c.reader == nil || c.step != finish.Step {
		progress, err := records.StepRecordOf(c.view, c.ID, c.Plan, finish.Step)
		if err != nil {
			return err
		}
		c.reader, c.step = records.JobsOf(c.view, c.ID, finish.Step, progress), finish.Step
		c.lastJob = progress.Counts.Total()
	}
	asRuns := c.request.ResultsAsRuns && c.request.WithResults && c.request.Brief
	// A run of results has no place for outputs.
	asRuns = asRuns && (!c.request.WithOutputs || !step.IsStaged())
	for index := finish.Jobs.First; index <= min(finish.Jobs.Last, c.lastJob); index++ {
		read, err := c.reader.Read(index, c.request.Brief)
		if err != nil {
			return err
		}
		c.count++
		if asRuns && read.State == messages.State_STATE_SUCCEEDED {
			c.addResult(step.Name, index, read.Result)
			continue
		}
		job, size, err := c.describe(c.view, step, index, read, c.request)
		if err != nil {
			return err
		}
		c.response.Jobs = append(c.response.Jobs, job)
		c.size += size
	}
	return nil
}

// addResult extends the response's last run of results if the job follows it, and starts another if not.
func (c *changes) addResult(step string, index int64, result []byte) {
	if c.run == nil || c.run.Step != step || c.run.FirstIndex+int64(len(c.run.Sizes)) != index {
		c.run = &messages.ResultRun{Step: step, FirstIndex: index}
		c.response.Results = append(c.response.Results, c.run)
		c.size += len(step) + 16
	}
	c.run.Values = append(c.run.Values, result...)
	c.run.Sizes = append(c.run.Sizes, int32(len(result)))
	c.size += len(result) + 4
}

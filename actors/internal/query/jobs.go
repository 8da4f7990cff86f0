package query

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/actors/internal/board"
	"github.com/muster/muster/actors/internal/frames"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
)

const maxJobsPage = 10_000

// Jobs reads the jobs of one workflow.
type Jobs struct {
	ID int64
	// Plan may be from before a retry or a change of settings. Neither changes names, items, commands or files, and only those may
	// be read of it.
	Plan *plan.Plan
	// Board, if set, has what workers say of the running jobs.
	Board *board.Board
	items records.Items
}

// detail is a request that says how much to include about each job.
type detail interface {
	GetWithResults() bool
	GetBrief() bool
	GetWithOutputs() bool
}

// describe builds the description of a job that has been read, and also returns its approximate size in bytes.
func (j *Jobs) describe(view records.View, step *plan.Step, index int64, read records.Job, want detail) (*messages.Job, int, error) {
	job := &messages.Job{Step: step.Name, Index: index, State: read.State, Error: read.Error, Attempts: read.Attempts, Reused: read.Reused, KeptLog: read.KeptLog}
	// A resident job that is retried by hand keeps the answer of its failure until its next attempt has ended.
	isStale := step.IsResident() && read.State != messages.State_STATE_SUCCEEDED && read.State != messages.State_STATE_FAILED
	if want.GetWithResults() && !isStale {
		job.Result = read.Result
	}
	if read.DueUnixNano != 0 {
		job.StartsAt = timestamppb.New(time.Unix(0, read.DueUnixNano))
	}
	if read.State == messages.State_STATE_RUNNING && j.Board != nil {
		j.Board.Describe(board.Job{Workflow: j.ID, Step: step.Name, Index: index}, job)
	}
	size, err := j.addParams(view, step, job, want)
	if err == nil && want.GetWithOutputs() && read.State == messages.State_STATE_SUCCEEDED && step.IsStaged() {
		job.Outputs, err = records.OutputsOf(view, j.ID, records.JobID{Step: step.Number, Index: index}).Files()
		size += frames.FilesSize(job.Outputs)
	}
	size += len(job.Progress.GetNote())
	return job, size + len(step.Name) + 16 + read.Size + len(job.Result), err
}

func (j *Jobs) addParams(view records.View, step *plan.Step, job *messages.Job, want detail) (size int, err error) {
	if want.GetBrief() {
		return 0, nil
	}
	values, err := j.items.Of(view, j.ID, step, job.Index)
	for i, value := range values {
		if step.IsFunction() {
			value = records.Readable(value)
		}
		if i >= len(step.Columns) && size > 2*messages.MaxCommand {
			// Leave out the remaining items. No command could hold them, and the job must still fit in a response.
			break
		}
		column := step.Columns[i%len(step.Columns)]
		job.Params = append(job.Params, &messages.Param{Name: cmp.Or(column, strconv.Itoa(i+1)), Value: value})
		size += len(column) + len(value) + 8
	}
	return size, err
}

// List answers ListJobs.
func (j *Jobs) List(view records.View, request *messages.ListJobsRequest) (*messages.ListJobsResponse, error) {
	s, err := j.newSearch(view, request)
	if err != nil {
		return nil, err
	}
	list := s.listInOrder
	if request.LongestFirst {
		list = s.listLongest
	}
	page := &jobsPage{most: PageSize(request.PageSize, maxJobsPage)}
	token, err := list(page)
	if err != nil {
		return nil, err
	}
	return &messages.ListJobsResponse{Jobs: page.jobs, NextPageToken: token, CanSearch: true}, nil
}

// jobsPage is the jobs of one response.
type jobsPage struct {
	jobs        []*messages.Job
	most, bytes int
}

func (p *jobsPage) isFull() bool { return len(p.jobs) == p.most || p.bytes > pageBytes }

func (s *search) listInOrder(page *jobsPage) (token string, err error) {
	at := s.start()
	if token := s.request.PageToken; token != "" {
		if _, err := fmt.Sscanf(token, "%d.%d", &at.Step, &at.Index); err != nil || at.Step < 0 || at.Index < 1 {
			return "", badToken(token)
		}
	}
	at, ended, err := s.each(at, func(c candidate) (bool, error) {
		found, err := s.hasItem(c)
		if !found || err != nil {
			return true, err
		}
		if page.isFull() {
			return false, nil
		}
		return true, s.add(page, c)
	})
	if ended {
		return "", nil
	}
	return fmt.Sprintf("%d.%d", at.Step, at.Index), err
}

// add reads a job, and puts it on the page unless its state has changed since it was found.
func (s *search) add(page *jobsPage, c candidate) error {
	read, err := c.jobs.Read(c.index, s.request.Brief)
	if err != nil || !s.sieve.Wants(read.State) {
		return err
	}
	job, size, err := s.describe(s.view, c.step, c.index, read, s.request)
	if err == nil && s.request.PlainResults {
		err = setPlainResult(job, read.Result)
		size += len(job.Result)
	}
	page.jobs = append(page.jobs, job)
	page.bytes += size
	return err
}

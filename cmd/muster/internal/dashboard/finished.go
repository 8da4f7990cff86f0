package dashboard

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/messages"
)

// finishes is a workflow's jobs in the order in which they finished. A watch gives them, but it starts from a version and
// not from a time or a count.
type finishes struct {
	client messages.Client
	status *messages.WorkflowStatus
}

// excerpt is the jobs that finished around a time.
type excerpt struct {
	before, after []*messages.Job
	// moreBefore and moreAfter say that jobs were left out.
	moreBefore, moreAfter bool
}

// around gives up to limit jobs on each side of a time, which is zero for the present. It guesses how many versions hold
// that many jobs, and goes further back if they hold far fewer.
func (f finishes) around(ctx context.Context, t time.Time, limit int) (excerpt, error) {
	guess := 1 + f.status.Version*int64(limit)/max(f.status.Counts.GetSucceeded()+f.status.Counts.GetFailed(), 1)
	version, err := f.versionAt(ctx, t, guess)
	if err != nil {
		return excerpt{}, err
	}
	for from := max(0, version-guess); ; {
		e := excerpt{moreBefore: from > 0}
		err := f.read(ctx, from, limit, func(job *messages.Job) bool {
			e.add(job, t, limit)
			return !e.moreAfter
		})
		if err != nil || from == 0 || len(e.before) > limit/2 {
			return e, err
		}
		from, err = f.stepBack(ctx, from, version-from, guess, limit)
		if err != nil {
			return excerpt{}, err
		}
	}
}

// stepBack gives a version up to stride before another. It shortens the stride, to no less than about safe, while a sample
// suggests that it would pass far more than limit jobs, as it does where the stragglers of a busy workflow begin.
func (f finishes) stepBack(ctx context.Context, from, stride, safe int64, limit int) (int64, error) {
	for stride = min(stride, from); stride > safe; stride /= 2 {
		sample, err := f.look(ctx, from-stride, 1+limit/20)
		if err != nil {
			return 0, err
		}
		versions := sample.GetVersion() - (from - stride)
		if int64(len(sample.GetJobs()))*stride <= 2*int64(limit)*versions {
			break
		}
	}
	return from - stride, nil
}

func (e *excerpt) add(job *messages.Job, t time.Time, limit int) {
	switch {
	case t.IsZero() || !endOf(job).After(t):
		e.before = append(e.before, job)
		if len(e.before) > limit {
			e.before = e.before[1:]
			e.moreBefore = true
		}
	case len(e.after) < limit:
		e.after = append(e.after, job)
	default:
		e.moreAfter = true
	}
}

// versionAt bisects for a version that is at most slack before the one that the workflow had at a time.
func (f finishes) versionAt(ctx context.Context, t time.Time, slack int64) (int64, error) {
	if t.IsZero() {
		return f.status.Version, nil
	}
	low, high := int64(0), f.status.Version
	for high-low > slack {
		middle, early := low+(high-low)/2, false
		err := f.read(ctx, middle, 1, func(next *messages.Job) bool {
			early = !endOf(next).After(t)
			return false
		})
		if err != nil {
			return 0, err
		}
		if early {
			low = middle
		} else {
			high = middle
		}
	}
	return low, nil
}

// read hands over the jobs that finished after a version, until take reports false. It asks for a batch at a time, so that
// the server does not read far ahead in vain.
func (f finishes) read(ctx context.Context, after int64, batch int, take func(*messages.Job) bool) error {
	for {
		response, err := f.look(ctx, after, batch)
		if response == nil {
			return err
		}
		for _, job := range response.Jobs {
			if !take(job) {
				return nil
			}
		}
		after = response.Version
		if after >= min(f.status.Version, response.Status.GetVersion()) {
			return nil
		}
	}
}

// look gives the first response of a watch, which has about a batch of the jobs that finished after a version.
func (f finishes) look(ctx context.Context, after int64, batch int) (response *messages.WatchResponse, err error) {
	request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: f.status.Id}, WithJobs: true, AfterVersion: after, EnoughJobs: int32(batch)}
	err = messages.Stream(ctx, f.client, request, func(first *messages.WatchResponse) error {
		response = first
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return response, nil
	}
	return nil, err
}

// endOf is zero for a job whose last attempt has no end.
func endOf(job *messages.Job) time.Time {
	if n := len(job.Attempts); n > 0 && job.Attempts[n-1].EndedUnixNano != 0 {
		return time.Unix(0, job.Attempts[n-1].EndedUnixNano)
	}
	return time.Time{}
}

func firstEnd(jobs []*messages.Job) (first time.Time) {
	for _, job := range jobs {
		if end := endOf(job); !end.IsZero() && (first.IsZero() || end.Before(first)) {
			first = end
		}
	}
	return first
}

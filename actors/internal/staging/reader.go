package staging

import (
	"bytes"
	"errors"
	"slices"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const (
	// sharedBytes bounds what is kept for the jobs of workflows to share. A workflow that is at the limits of files and
	// outputs fits, since one that did not would decode them again for each job.
	sharedBytes = 640 << 20
	// recentBytes bounds the large lists of outputs that are kept decoded, and what patterns have found.
	recentBytes = 128 << 20
	// permitBytes bounds the lists of the files that attempts may read.
	permitBytes = 32 << 20
)

// Reader answers the calls of staged jobs. It keeps decoded what the jobs of a workflow share, so that a call takes time in
// proportion to the job's own inputs. The zero value is ready to use, from any goroutine.
type Reader struct {
	shared, recent, permits cache
}

// Release frees the memory that is kept for a workflow.
func (r *Reader) Release(workflow int64) {
	r.shared.release(workflow)
	r.recent.release(workflow)
	r.permits.release(workflow)
}

// errNotRunning refuses a caller that is not the running attempt of a staged job.
var errNotRunning = messages.Refuse(messages.Refusal_CODE_DENIED, "this is not the running attempt of a staged job, as far as the cluster knows")

// attempt is a caller that has been identified.
type attempt struct {
	*workflow
	id        uint64
	step      *plan.Step
	index     int64
	candidate int32
	onlyCheck bool
}

func (r *Reader) identify(view records.View, caller *wire.StagedCaller) (*attempt, error) {
	id := caller.GetCaller().GetWorkflow()
	if view.Get(records.Live(id)) == nil || view.Get(records.Staged(id)) == nil {
		return nil, errNotRunning
	}
	w, err := r.workflow(view, id)
	if err != nil {
		return nil, err
	}
	step := w.plan.Step(caller.Step)
	if step == nil || !step.IsStaged() || caller.Index < 1 || caller.Index > messages.MaxJobs {
		return nil, errNotRunning
	}
	progress, err := w.recordOf(step)
	if err != nil {
		return nil, err
	}
	// A retry may have changed the step's needs, whose labels decide reuse.
	if progress.GetRound() > 0 && !bytes.Equal(w.spec, view.Get(records.Spec(id))) {
		r.shared.release(id)
		return r.identify(view, caller)
	}
	job, err := records.JobsOf(view, id, step.Number, progress).Placed(caller.Index)
	if err != nil {
		return nil, err
	}
	if job == nil {
		return nil, errNotRunning
	}
	last := job.Attempts[len(job.Attempts)-1]
	if last.Id != caller.Caller.Attempt || job.Placement.Instance != caller.Caller.Instance {
		return nil, errNotRunning
	}
	a := &attempt{workflow: w, id: last.Id, step: step, index: caller.Index, candidate: last.Candidate, onlyCheck: job.Placement.OnlyCheck}
	if step.IsGang() {
		a.candidate = int32(plan.CandidateOf(int(a.index - 1)))
	}
	return a, nil
}

// A failure is a reason why a job cannot start on any worker.
type failure struct{ error }

// Open answers OpenJob.
func (r *Reader) Open(view records.View, request *wire.OpenJobRequest) (*wire.OpenJobResponse, error) {
	a, err := r.identify(view, request.GetJob())
	if err != nil {
		return nil, err
	}
	job, err := a.open()
	if err == nil {
		err = job.checkUnrelated()
	}
	if cause, is := errors.AsType[failure](err); is {
		return &wire.OpenJobResponse{Failure: cause.Error()}, nil
	}
	if err != nil {
		return nil, err
	}
	response, err := job.decideReuse(request)
	if err != nil || response.Reuse != nil || a.onlyCheck {
		return response, err
	}
	response.Inputs = job.inputs
	_, err = r.permitOf(a, func() (*openJob, error) { return job, nil })
	return response, err
}

// A permit holds, in order, the hashes of the files that an attempt may read.
type permit []wire.Hash

func compareHashes(a, b wire.Hash) int { return bytes.Compare(a[:], b[:]) }

func (r *Reader) permitOf(a *attempt, open func() (*openJob, error)) (permit, error) {
	return cached(&r.permits, permitBytes, cacheKey{a.workflow.id, a.id}, func() (permit, int, error) {
		job, err := open()
		if _, is := errors.AsType[failure](err); is {
			return nil, 0, nil
		}
		if err != nil {
			return nil, 0, err
		}
		hashes := make(permit, 0, len(job.inputs))
		for _, file := range job.inputs {
			if hash, stored := hashOf(file); stored {
				hashes = append(hashes, hash)
			}
		}
		slices.SortFunc(hashes, compareHashes)
		return hashes, cap(hashes) * len(wire.Hash{}), nil
	})
}

// MayRead refuses a caller that asks for a file which is not an input of its job.
func (r *Reader) MayRead(view records.View, caller *wire.StagedCaller, files []*messages.FilePosition) error {
	a, err := r.identify(view, caller)
	if err != nil {
		return err
	}
	permitted, err := r.permitOf(a, a.open)
	if err != nil {
		return err
	}
	for _, file := range files {
		hash, err := wire.ParseHash(file.GetHash())
		if err != nil {
			return err
		}
		if _, found := slices.BinarySearchFunc(permitted, hash, compareHashes); !found {
			return messages.Refuse(messages.Refusal_CODE_DENIED, "the file %s is not an input of this job", hash)
		}
	}
	return nil
}

// MaySend refuses a caller that has no outputs to send.
func (r *Reader) MaySend(view records.View, caller *wire.StagedCaller) error {
	a, err := r.identify(view, caller)
	if err == nil && len(a.step.Outputs()) == 0 && !a.step.MayAnswerInFile() {
		return messages.Refuse(messages.Refusal_CODE_DENIED, "this job declares no outputs")
	}
	return err
}

package reads

import (
	"slices"

	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/watchers"
	"github.com/muster/muster/messages"
)

// outcomeBytes is the size of results and reasons at which a response ends even if more workflows could be in it.
const outcomeBytes = 1 << 20

// watchOutcome answers a Watch with only_outcome.
func (r *Reader) watchOutcome(request *messages.WatchRequest, wait Wait, send Send) error {
	id, err := r.Resolve(request.Workflow)
	if err != nil {
		return err
	}
	ofOne := &messages.WatchOutcomesRequest{Workflows: []int64{id}, WithJobs: request.WithJobs}
	return r.watchOutcomes(ofOne, wait, func(response *messages.WatchOutcomesResponse) error {
		answer := response.Answers[0]
		if answer.Refusal != nil {
			return answer.Refusal
		}
		return send(answer.Response)
	})
}

// watchOutcomes reads each workflow now, and again only when there is notice of its end.
func (r *Reader) watchOutcomes(request *messages.WatchOutcomesRequest, wait Wait, send func(*messages.WatchOutcomesResponse) error) error {
	if len(request.Workflows) > messages.MaxOutcomes {
		return messages.Refuse(messages.Refusal_CODE_INVALID,
			"%d workflows are over the limit of %d for one call", len(request.Workflows), messages.MaxOutcomes)
	}
	ids := slices.Compact(slices.Sorted(slices.Values(request.Workflows)))
	w := outcomeWatch{reader: r, withJobs: request.WithJobs, send: send}
	if r.watchers == nil {
		_, err := w.report(ids)
		return err
	}
	watcher := r.watchers.Watch(watchers.Ends, ids...)
	defer watcher.Close()
	for left := len(ids); ; {
		settled, err := w.report(ids)
		left -= len(settled)
		if err != nil || left == 0 {
			return err
		}
		watcher.Drop(settled...)
		w.onlySettled = true
		ids, err = watcher.Next(wait)
		if err != nil {
			return err
		}
	}
}

// outcomeWatch is one call of WatchOutcomes.
type outcomeWatch struct {
	reader   *Reader
	withJobs bool
	// onlySettled says that each workflow has had its first answer, so only its last is still to be sent.
	onlySettled bool
	send        func(*messages.WatchOutcomesResponse) error
}

// report sends the answers about some workflows, and returns those that have now had their last. It holds no snapshot
// while it sends.
func (w *outcomeWatch) report(ids []int64) (settled []int64, err error) {
	for len(ids) > 0 && err == nil {
		response := &messages.WatchOutcomesResponse{}
		err = w.reader.view(func(view records.View) error {
			for size := 0; len(ids) > 0 && size < outcomeBytes; ids = ids[1:] {
				answer := w.answer(view, ids[0])
				isLast := answer.Refusal != nil || answer.Response.Status.EndedAt != nil
				if isLast {
					settled = append(settled, ids[0])
				}
				if isLast || !w.onlySettled {
					response.Answers = append(response.Answers, answer)
					size += variableSize(answer.Response)
				}
			}
			return nil
		})
		if err == nil && len(response.Answers) > 0 {
			err = w.send(response)
		}
	}
	return settled, err
}

func (w *outcomeWatch) answer(view records.View, id int64) *messages.WatchOutcomesResponse_Answer {
	response, err := outcomeOf(view, id, w.withJobs)
	if err != nil {
		return &messages.WatchOutcomesResponse_Answer{Workflow: id, Refusal: AsRefusal(err)}
	}
	return &messages.WatchOutcomesResponse_Answer{Workflow: id, Response: response}
}

func outcomeOf(view records.View, id int64, withJobs bool) (*messages.WatchResponse, error) {
	status, err := records.StatusOf(view, id)
	if err != nil {
		return nil, err
	}
	// The version stays zero until the end, because no job has been sent. A client that went on from a later version,
	// with a leader that ignores only_outcome, would miss a job that has finished already.
	response := &messages.WatchResponse{Status: status}
	if status.EndedAt == nil {
		return response, nil
	}
	response.Version = status.Version
	if !withJobs {
		return response, nil
	}
	job, err := query.FirstJob(view, id)
	if job != nil {
		response.Jobs = []*messages.Job{job}
	}
	return response, err
}

// variableSize is the size of those parts of a response that can be large.
func variableSize(response *messages.WatchResponse) int {
	size := len(response.GetStatus().GetReason())
	for _, job := range response.GetJobs() {
		size += len(job.Result) + len(job.Error)
	}
	return size
}

package reads

import (
	"github.com/muster/muster/actors/internal/watchers"
	"github.com/muster/muster/messages"
)

// watchStep answers a Watch with until_step.
func (r *Reader) watchStep(request *messages.WatchRequest, wait Wait, send Send) error {
	if request.WithJobs || request.OnlyOutcome {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "until_step goes with neither with_jobs nor only_outcome")
	}
	jobs, err := read(r, r.jobs, request.Workflow)
	if err != nil {
		return err
	}
	var watcher *watchers.Watcher
	if r.watchers != nil {
		watcher = r.watchers.Watch(watchers.Changes, jobs.ID)
		defer watcher.Close()
	}
	for first := true; ; first = false {
		now, err := read(r, jobs.StandingOf, request.UntilStep)
		if err == nil && (first || now.Ended) {
			err = send(&messages.WatchResponse{Status: now.Workflow, Version: now.Workflow.Version})
		}
		if err != nil || now.Ended || watcher == nil {
			return err
		}
		if _, err := watcher.Next(wait); err != nil {
			return err
		}
	}
}

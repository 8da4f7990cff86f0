package reads

import (
	"github.com/muster/muster/actors/internal/query"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/watchers"
	"github.com/muster/muster/messages"
)

// watch reads the store each time that there is notice of a change. Nothing is queued for it, so a slow watcher costs
// nothing, and it can go on from its version under any leader.
func (r *Reader) watch(request *messages.WatchRequest, wait Wait, send Send) (err error) {
	if request.UntilStep != "" {
		return r.watchStep(request, wait, send)
	}
	if request.OnlyOutcome {
		return r.watchOutcome(request, wait, send)
	}
	jobs, interest := &query.Jobs{}, watchers.Progress
	if request.WithJobs {
		interest = watchers.Changes
		jobs, err = read(r, r.jobs, request.Workflow)
	} else {
		jobs.ID, err = r.Resolve(request.Workflow)
	}
	if err != nil {
		return err
	}
	var watcher *watchers.Watcher
	if r.watchers != nil {
		watcher = r.watchers.Watch(interest, jobs.ID)
		defer watcher.Close()
	}
	changes := func(view records.View, after int64) (*messages.WatchResponse, error) {
		return jobs.Changes(view, request, after)
	}
	for after, first := request.AfterVersion, true; ; first = false {
		response, err := read(r, changes, after)
		if err != nil {
			return err
		}
		caughtUp, ended := response.Version == response.Status.Version, response.Status.EndedAt != nil
		isNews := first || ended || response.Version != after
		after = response.Version
		if isNews {
			err = send(response)
		}
		if err != nil || ended || request.WithJobs && request.EnoughJobs > 0 || caughtUp && watcher == nil {
			return err
		}
		if caughtUp {
			if _, err := watcher.Next(wait); err != nil {
				return err
			}
		}
	}
}

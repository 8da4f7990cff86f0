package dashboard

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/messages"
)

// reasonsTime is how long a list goes on asking why its workflows wait. An answer costs the leader more the larger the
// workflow is, so the rows of a page of large ones take turns.
const reasonsTime = 80 * time.Millisecond

// reasons remembers why workflows wait, for the rows whose turn it is not.
type reasons struct {
	mutex sync.Mutex
	known map[int64]reason
}

type reason struct {
	// waits has the first wait, and the first that will never end.
	waits []*messages.Wait
	at    time.Time
}

// last gives the zero reason if the workflow has not been asked about lately.
func (r *reasons) last(workflow int64) reason {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.DeleteFunc(r.known, func(_ int64, known reason) bool { return time.Since(known.at) > searchLife })
	return r.known[workflow]
}

// of asks the cluster, unless the call is late.
func (r *reasons) of(ctx context.Context, c call, workflow int64) (reason, error) {
	if last := r.last(workflow); c.late {
		return last, nil
	}
	why, err := messages.Call(ctx, c, &messages.WhyRequest{Workflow: &messages.WorkflowRef{Id: workflow}})
	// A workflow that has just been forgotten must not fail the whole list.
	if err != nil && messages.CodeOf(err) != messages.Refusal_CODE_FORGOTTEN {
		return reason{}, err
	}
	waits := why.GetWaits()
	fresh := reason{waits: slices.Clone(waits[:min(1, len(waits))]), at: time.Now()}
	if i := slices.IndexFunc(waits, (*messages.Wait).GetImpossible); i > 0 {
		fresh.waits = append(fresh.waits, waits[i])
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.known == nil {
		r.known = map[int64]reason{}
	}
	r.known[workflow] = fresh
	return fresh, nil
}

// turns orders the places of a list so that the workflows come first that have gone longest without being asked about.
func (r *reasons) turns(statuses []*messages.WorkflowStatus) []int {
	places, asked := make([]int, len(statuses)), make([]time.Time, len(statuses))
	for i, status := range statuses {
		places[i] = i
		asked[i] = r.last(status.Id).at
	}
	slices.SortStableFunc(places, func(a, b int) int { return asked[a].Compare(asked[b]) })
	return places
}

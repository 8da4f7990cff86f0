package query

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// listEffort is how many workflows a page looks at, however few of them pass its filters.
const listEffort = 20_000

// Workflows answers ListWorkflows. The store scans only forwards, so it reads windows of ids, newest first.
func Workflows(view records.View, request *messages.ListWorkflowsRequest) (*messages.ListWorkflowsResponse, error) {
	if err := checkFilters(request); err != nil {
		return nil, err
	}
	cluster, err := records.Get[wire.ClusterRecord](view, records.Cluster())
	if err != nil {
		return nil, err
	}
	below, keys := cluster.GetLastWorkflow()+1, []func(int64) records.Key{records.Status}
	if token := request.PageToken; token != "" {
		if below, err = strconv.ParseInt(token, 10, 64); err != nil || below < 1 {
			return nil, badToken(token)
		}
		below = min(below, cluster.GetLastWorkflow()+1)
	}
	if wantsOnlyLive(request) {
		keys = []func(int64) records.Key{records.Live, records.DormantKey}
	}
	size, effort, response := PageSize(request.PageSize, defaultPage), 0, &messages.ListWorkflowsResponse{}
	// Without a filter the keys are enough for a count.
	countsAll := request.OnlyCount && proto.Equal(request, &messages.ListWorkflowsRequest{OnlyCount: true, PageSize: request.PageSize, PageToken: request.PageToken})
	for window := int64(size) + 1; below > 1; {
		from := max(1, below-window)
		ids, whole := idsWithin(view, keys, from, below)
		if !whole {
			// The window has grown over forgotten workflows, and reaches far into those that are kept.
			window = max(listEffort, (below-from)/4)
			continue
		}
		for _, id := range slices.Backward(ids) {
			if id <= request.Parent.GetWorkflow() {
				return response, nil // A child is younger than its parent.
			}
			if len(response.Workflows) == size || effort == listEffort {
				response.NextPageToken = strconv.FormatInt(id+1, 10)
				return response, nil
			}
			effort++
			if countsAll {
				response.Count++
				continue
			}
			status, err := records.StatusOf(view, id)
			if err != nil {
				return nil, err
			}
			switch {
			case !request.Matches(status):
			case request.OnlyCount:
				response.Count++
			default:
				response.Workflows = append(response.Workflows, status)
			}
		}
		below, window = from, min(window*2, 1<<40)
	}
	return response, nil
}

func checkFilters(request *messages.ListWorkflowsRequest) error {
	if max(len(request.Name), len(request.Submitter), len(request.Search)) > messages.MaxName {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "a name or a submitter to look for is over the limit of %d bytes", messages.MaxName)
	}
	return checkStates(request.States)
}

func checkStates(states []messages.State) error {
	if most := len(messages.State_name); len(states) > most {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "%d states to look for are over the limit of %d", len(states), most)
	}
	return nil
}

func wantsOnlyLive(request *messages.ListWorkflowsRequest) bool {
	byState := request.Paused || len(request.States) > 0
	return request.Live || byState && !slices.ContainsFunc(request.States, messages.State.Final)
}

// idsWithin lists the ids under some kinds of key, in rising order. It gives up if there are more than a page looks at.
func idsWithin(view records.View, keys []func(int64) records.Key, from, below int64) (ids []int64, whole bool) {
	for _, key := range keys {
		view.Scan(key(from), key(below), func(key, _ []byte) bool {
			ids = append(ids, records.LastID(key))
			return len(ids) <= listEffort
		})
	}
	slices.Sort(ids)
	return ids, len(ids) <= listEffort
}

package dashboard

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
)

// callsAtOnce is how many rows of a table ask the cluster at a time, so that a distant one does not cost a round trip each.
const callsAtOnce = 8

// workflowPage has the workflows in progress before those that have ended, so that a long one is not buried by many short ones.
type workflowPage struct {
	found[*workflow]
	// Total is how many workflows pass the filters. AtLeast says that there were too many to count them all.
	Total   int64 `json:"total"`
	AtLeast bool  `json:"atLeast"`
}

func (a *api) workflows(ctx context.Context, c call) (*workflowPage, error) {
	list := workflowList{c, &messages.ListWorkflowsRequest{
		Search: strings.TrimSpace(c.query.Get("find")), States: c.states(), Paused: c.query.Get("state") == "paused",
	}}
	statuses, err := fill(ctx, &a.searches, c, list.fetch)
	if err != nil {
		return nil, err
	}
	page := &workflowPage{found: found[*workflow]{make([]*workflow, len(statuses.Rows)), statuses.Next, statuses.Searching}}
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	calls.Go(func() (err error) {
		page.Total, page.AtLeast, err = list.count(ctx)
		return err
	})
	started := time.Now()
	for turn, i := range a.lastReasons.turns(statuses.Rows) {
		calls.Go(func() (err error) {
			c := c
			c.late = turn >= callsAtOnce && time.Since(started) > reasonsTime
			page.Rows[i], err = a.headline(ctx, c, statuses.Rows[i])
			return err
		})
	}
	return page, calls.Wait()
}

// workflowList applies its filter to what it is sent as well, because the first release ignores most of it.
type workflowList struct {
	call
	filter *messages.ListWorkflowsRequest
}

// amongEnded starts the tokens of the second part of the list.
const amongEnded = "ended-"

func (l workflowList) fetch(ctx context.Context, token string, room int) (rows []*messages.WorkflowStatus, next string, err error) {
	request := proto.CloneOf(l.filter)
	request.PageToken, request.Ended = strings.CutPrefix(token, amongEnded)
	request.Live = !request.Ended
	request.PageSize = int32(room)
	response, err := messages.Call(ctx, l.call, request)
	if err != nil {
		return nil, "", err
	}
	next = response.NextPageToken
	if request.Live && next == "" || request.Ended && next != "" {
		next = amongEnded + next
	}
	return matching(request, response.Workflows), next, nil
}

func (l workflowList) count(ctx context.Context) (total int64, atLeast bool, err error) {
	request := proto.CloneOf(l.filter)
	request.OnlyCount = true
	response, err := messages.Call(ctx, l.call, request)
	return response.GetCount() + int64(len(matching(request, response.GetWorkflows()))), response.GetNextPageToken() != "", err
}

func matching(request *messages.ListWorkflowsRequest, statuses []*messages.WorkflowStatus) (matches []*messages.WorkflowStatus) {
	for _, status := range statuses {
		if request.Matches(status) {
			matches = append(matches, status)
		}
	}
	return matches
}

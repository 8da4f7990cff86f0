package dashboard

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// jobPage is a page of jobs that pass some filters.
type jobPage struct {
	found[jobRow]
	// Worker is the name of the worker whose jobs they are, if they are of one.
	Worker string `json:"worker"`
	// Number is the job number for which the text of the search was taken, if it was.
	Number string `json:"number"`
	// Unsearchable says that the server would ignore the filters, so that there are no rows.
	Unsearchable bool `json:"unsearchable"`
}

type jobRow struct {
	job
	Workflow int64 `json:"workflow"`
	// Lost counts the attempts that were lost with their workers.
	Lost int `json:"lost"`
}

// states reads a parameter that names one state. It gives none for any other word.
func (c call) states() []messages.State {
	if state := messages.State_value["STATE_"+strings.ToUpper(c.query.Get("state"))]; state != 0 {
		return []messages.State{messages.State(state)}
	}
	return nil
}

var jobNumber = regexp.MustCompile(`^#?\s*(\d+|\d{1,3}(,\d{3})+)$`)

// readSought takes what was typed for a job's number if it looks like one, and else for part of an item. Quotes make it an item.
func readSought(text string) (number, item string) {
	text = strings.TrimSpace(text)
	if match := jobNumber.FindStringSubmatch(text); match != nil {
		return strings.ReplaceAll(match[1], ",", ""), ""
	}
	if quoted, is := strings.CutPrefix(text, `"`); is {
		return "", strings.TrimSuffix(quoted, `"`)
	}
	return "", text
}

// jobSearch is the filters of one call.
type jobSearch struct {
	call
	request *messages.ListJobsRequest
	page    jobPage
}

func newJobSearch(c call) *jobSearch {
	s := &jobSearch{call: c, request: &messages.ListJobsRequest{
		Step: c.keyed("step"), States: c.states(), Worker: c.keyed("worker"), Lost: c.query.Get("lost") != "", LongestFirst: c.query.Get("sort") == "longest",
	}}
	s.page.Worker = terminal.Text(s.request.Worker)
	s.page.Number, s.request.Item = readSought(c.query.Get("find"))
	if s.page.Number != "" {
		// A number that is too large is read as the largest. No job has that one, whereas zero would ask for all.
		index, _ := strconv.ParseInt(s.page.Number, 10, 64)
		s.request.Index = cmp.Or(index, math.MaxInt64)
	}
	if s.request.LongestFirst && !c.stopped {
		s.request.RunningUntil = timestamppb.New(c.now())
	}
	return s
}

// within is a [fetch] of one workflow's jobs.
func (s *jobSearch) within(ctx context.Context, workflow int64, token string, room int) (rows []jobRow, next string, err error) {
	r := s.request
	r.Workflow, r.PageToken, r.PageSize = &messages.WorkflowRef{Id: workflow}, token, int32(room)
	response, err := messages.Call(ctx, s.call, r)
	if err != nil {
		return nil, "", err
	}
	if !response.CanSearch && (r.Item != "" || r.Worker != "" || r.Lost || r.LongestFirst) {
		s.page.Unsearchable = true
		return nil, "", nil
	}
	for _, listed := range response.Jobs {
		row := jobRow{job: *describeJob(s.call, listed, 1), Workflow: workflow}
		for _, attempt := range listed.Attempts {
			if attempt.Outcome == messages.Outcome_OUTCOME_LOST {
				row.Lost++
			}
		}
		rows = append(rows, row)
	}
	return rows, response.NextPageToken, nil
}

// everywhere is a [fetch] of the jobs of all workflows, the newest workflow first. Its token is a workflow, the token within
// that one, and the token of the workflows after it.
func (s *jobSearch) everywhere(ctx context.Context, token string, room int) (rows []jobRow, next string, err error) {
	id, rest, _ := strings.Cut(token, " ")
	within, later, _ := strings.Cut(rest, " ")
	workflow, _ := strconv.ParseInt(id, 10, 64)
	if workflow == 0 {
		onlyLive := s.query.Get("state") == "running"
		listed, err := messages.Call(ctx, s.call, &messages.ListWorkflowsRequest{PageSize: 1, PageToken: later, Live: onlyLive})
		if err != nil {
			return nil, "", err
		}
		later = listed.NextPageToken
		for _, status := range listed.Workflows {
			workflow = status.Id
		}
	}
	if workflow != 0 {
		rows, within, err = s.within(ctx, workflow, within, room)
	}
	if err != nil && messages.CodeOf(err) != messages.Refusal_CODE_FORGOTTEN {
		return nil, "", err
	}
	if within == "" {
		workflow = 0
	}
	if workflow == 0 && later == "" || s.page.Unsearchable {
		return rows, "", nil
	}
	return rows, strings.Join([]string{strconv.FormatInt(workflow, 10), within, later}, " "), nil
}

func (a *api) listJobs(ctx context.Context, c call) (page *jobPage, err error) {
	s := newJobSearch(c)
	s.page.found, err = fill(ctx, &a.searches, c, func(ctx context.Context, token string, room int) ([]jobRow, string, error) {
		return s.within(ctx, c.id, token, room)
	})
	return &s.page, err
}

func (a *api) workerJobs(ctx context.Context, c call) (page *jobPage, err error) {
	s := newJobSearch(c)
	if s.request.Worker == "" {
		return nil, messages.Refuse(messages.Refusal_CODE_INVALID, "the address names no worker")
	}
	s.page.found, err = fill(ctx, &a.searches, c, s.everywhere)
	return &s.page, err
}

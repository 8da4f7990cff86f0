package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/dashboard/graph"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	maxCauses   = 8
	maxExamples = 6
	maxWaits    = 6
)

// overview is a workflow's graph, its troubles and a page of its steps.
type overview struct {
	Nodes []node   `json:"nodes"`
	Edges [][2]int `json:"edges"`

	Causes     []*cause `json:"causes"`
	MoreCauses int      `json:"moreCauses"`
	Waits      []wait   `json:"waits"`
	MoreWaits  bool     `json:"moreWaits"`

	Steps []step `json:"steps"`
	// Matches is how many steps pass the filter, of AllSteps.
	Matches  int `json:"matches"`
	AllSteps int `json:"allSteps"`
	Next     int `json:"next"`
}

type step struct {
	Key     string `json:"key"`
	Name    string `json:"name"`
	State   string `json:"state"`
	Reason  string `json:"reason"`
	Command string `json:"command"`
	Counts  counts `json:"counts"`
	Gang    *gang  `json:"gang,omitzero"`
}

type gang struct {
	Generation int32  `json:"generation"`
	Standing   string `json:"standing"`
	Cause      string `json:"cause"`
}

// gangOf gives nil for a step that is no gang.
func gangOf(s *messages.StepStatus) *gang {
	if s.Gang == nil {
		return nil
	}
	return &gang{s.Gang.Generation, report.GangStanding(s), cell(s.Gang.Cause)}
}

// node is a box of the graph. One that stands for several steps has no key, and the state of the most urgent.
type node struct {
	Key    string `json:"key"`
	Name   string `json:"name"`
	State  string `json:"state"`
	Counts counts `json:"counts"`
	Column int    `json:"column"`
	Row    int    `json:"row"`
	Gang   *gang  `json:"gang,omitzero"`
}

// cause is the failures, in any step, that share a reason.
type cause struct {
	Cause    string    `json:"cause"`
	Count    int64     `json:"count"`
	Examples []example `json:"examples"`
}

type example struct {
	Key   string `json:"key"`
	Step  string `json:"step"`
	Index int64  `json:"index"`
}

type wait struct {
	Step       string `json:"step"`
	Jobs       int64  `json:"jobs"`
	Reason     string `json:"reason"`
	Impossible bool   `json:"impossible"`
}

func describeWait(w *messages.Wait) wait {
	return wait{terminal.Text(w.Step), w.Jobs, terminal.Text(w.Reason), w.Impossible}
}

func (a *api) overview(ctx context.Context, c call) (*overview, error) {
	outline, err := a.outlines.get(ctx, c)
	if err != nil {
		return nil, err
	}
	why, err := messages.Call(ctx, c, &messages.WhyRequest{Workflow: c.ref()})
	if err != nil {
		return nil, err
	}
	o := &overview{Edges: [][2]int{}, Causes: []*cause{}, Waits: []wait{}, Steps: []step{}}
	o.addGraph(outline)
	o.addCauses(outline.steps)
	o.addWaits(why.Waits)
	o.addSteps(outline, c.query.Get("find"), c.query.Get("state"), c.number("page"))
	return o, nil
}

// urgency ranks the states of steps by how much a user wants to see them.
func urgency(state messages.State) int {
	return slices.Index([]messages.State{
		messages.State_STATE_SUCCEEDED, messages.State_STATE_SKIPPED, messages.State_STATE_CANCELLED,
		messages.State_STATE_WAITING, messages.State_STATE_RUNNING, messages.State_STATE_FAILED,
	}, state)
}

// stateOf calls a step waiting while it is ready but none of its jobs has had a turn.
func stateOf(s *messages.StepStatus) messages.State {
	if s.State == messages.State_STATE_RUNNING && s.Counts.GetWaiting() == s.Counts.Total() {
		return messages.State_STATE_WAITING
	}
	return cmp.Or(s.State, messages.State_STATE_WAITING)
}

// standingOf is a step's state as it is shown. In a paused workflow, a step with nothing running does not get on.
func (o *outline) standingOf(s *messages.StepStatus) string {
	if o.status.Paused && !o.status.State.Final() && s.State == messages.State_STATE_RUNNING && s.Counts.GetRunning() == 0 {
		return "paused"
	}
	return stateOf(s).Word()
}

func (o *overview) addGraph(outline *outline) {
	urgencies := make([]int, len(outline.steps))
	for i, s := range outline.steps {
		urgencies[i] = urgency(stateOf(s))
		if s.Counts.GetFailed() > 0 {
			urgencies[i] = urgency(messages.State_STATE_FAILED)
		}
	}
	layout := graph.Arrange(outline.parents, urgencies)
	for _, box := range layout.Boxes {
		first := outline.steps[slices.MaxFunc(box.Steps, func(a, b int) int { return urgencies[a] - urgencies[b] })]
		n := node{Key: key(first.Name), Name: terminal.Text(first.Name), State: outline.standingOf(first), Column: box.Column, Row: box.Row}
		if len(box.Steps) > 1 {
			n.Key, n.Name = "", terminal.Count(int64(len(box.Steps)), "more step")
		} else {
			n.Gang = gangOf(first)
		}
		for _, i := range box.Steps {
			n.Counts = n.Counts.plus(outline.steps[i].Counts)
		}
		o.Nodes = append(o.Nodes, n)
	}
	o.Edges = append(o.Edges, layout.Edges...)
}

func (o *overview) addCauses(steps []*messages.StepStatus) {
	byText := map[string]*cause{}
	find := func(text string) *cause {
		if byText[text] == nil {
			byText[text] = &cause{Cause: terminal.Lines(text), Examples: []example{}}
			o.Causes = append(o.Causes, byText[text])
		}
		return byText[text]
	}
	for _, s := range steps {
		if s.State == messages.State_STATE_FAILED && len(s.Failures) == 0 {
			find(s.Name + ": " + s.Reason)
		}
		for _, group := range s.Failures {
			c := find(group.Cause)
			c.Count += group.Count
			for _, index := range group.Examples[:min(len(group.Examples), maxExamples-len(c.Examples))] {
				c.Examples = append(c.Examples, example{key(s.Name), terminal.Text(s.Name), index})
			}
		}
	}
	slices.SortStableFunc(o.Causes, func(a, b *cause) int { return cmp.Compare(b.Count, a.Count) })
	o.Causes, o.MoreCauses = o.Causes[:min(len(o.Causes), maxCauses)], max(0, len(o.Causes)-maxCauses)
}

// addWaits puts first the waits that will never end by themselves.
func (o *overview) addWaits(waits []*messages.Wait) {
	for _, impossible := range []bool{true, false} {
		for _, w := range waits {
			if w.Impossible == impossible && len(o.Waits) < maxWaits {
				o.Waits = append(o.Waits, describeWait(w))
			}
		}
	}
	o.MoreWaits = len(waits) > maxWaits
}

// addSteps lists the steps whose names hold find and that are in a state, after skipping some.
func (o *overview) addSteps(outline *outline, find, state string, skip int64) {
	o.AllSteps, find = len(outline.steps), strings.ToLower(find)
	for i, s := range outline.steps {
		if !strings.Contains(strings.ToLower(s.Name), find) || state != "" && stateOf(s).Word() != state {
			continue
		}
		o.Matches++
		switch {
		case int64(o.Matches) <= skip:
		case len(o.Steps) < pageSize:
			o.Steps = append(o.Steps, step{
				key(s.Name), terminal.Text(s.Name), outline.standingOf(s), cell(s.Reason), outline.commands[i], counts{}.plus(s.Counts), gangOf(s),
			})
		default:
			o.Next = int(skip) + pageSize
		}
	}
}

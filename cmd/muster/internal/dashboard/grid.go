package dashboard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	maxGridColumns = 40
	maxPipelines   = 12
	// A job is slow if it takes slowFactor times its step's median and slowMargin seconds more, once fewestForMedian have finished.
	slowFactor      = 3
	slowMargin      = 1
	fewestForMedian = 5
)

// grid is a page of a pipeline's items, with a cell for each step.
type grid struct {
	// Pipelines names each of the workflow's pipelines by its first step.
	Pipelines []gridColumn  `json:"pipelines"`
	Columns   []*gridColumn `json:"columns"`
	// AllColumns is above the number of Columns if some were left out.
	AllColumns int        `json:"allColumns"`
	Items      int64      `json:"items"`
	Rows       []*gridRow `json:"rows"`
	// Next is the index at which the next page starts.
	Next int64 `json:"next"`
}

type gridColumn struct {
	Key    string `json:"key"`
	Name   string `json:"name"`
	Counts counts `json:"counts"`
	Reused int64  `json:"reused"`
	// SlowAfter is zero while too few jobs have finished.
	SlowAfter float64 `json:"slowAfter"`

	step    string
	longest float64
}

type gridRow struct {
	Index int64  `json:"index"`
	Item  string `json:"item"`
	// Cells has nil for a step that has no items yet.
	Cells []*gridCell `json:"cells"`
}

type gridCell struct {
	Standing string  `json:"standing"`
	Seconds  float64 `json:"seconds"`
	Slow     bool    `json:"slow"`
	Error    string  `json:"error"`
}

func newGridColumn(s *messages.StepStatus) *gridColumn {
	return &gridColumn{Key: key(s.Name), Name: terminal.Text(s.Name), Counts: counts{}.plus(s.Counts), Reused: s.Reused, step: s.Name}
}

func (a *api) grid(ctx context.Context, c call) (*grid, error) {
	outline, err := a.outlines.get(ctx, c)
	if err != nil {
		return nil, err
	}
	g := &grid{Pipelines: []gridColumn{}, Columns: []*gridColumn{}, Rows: []*gridRow{}}
	if len(outline.pipelines) == 0 {
		return g, nil
	}
	g.addColumns(outline, c.keyed("step"))
	if err := g.addMedians(ctx, c); err != nil {
		return nil, err
	}
	indexes, err := g.pick(ctx, c)
	if err != nil {
		return nil, err
	}
	return g, g.addRows(ctx, c, indexes)
}

// addColumns takes the pipeline that holds a step, or else the first.
func (g *grid) addColumns(outline *outline, step string) {
	chosen := outline.pipelines[0]
	for _, pipeline := range outline.pipelines {
		if len(g.Pipelines) < maxPipelines {
			g.Pipelines = append(g.Pipelines, *newGridColumn(outline.steps[pipeline[0]]))
		}
		if slices.ContainsFunc(pipeline, func(i int) bool { return outline.steps[i].Name == step }) {
			chosen = pipeline
		}
	}
	g.AllColumns = len(chosen)
	g.Items = outline.steps[chosen[0]].Counts.Total()
	for _, i := range chosen[:min(len(chosen), maxGridColumns)] {
		g.Columns = append(g.Columns, newGridColumn(outline.steps[i]))
	}
}

func (g *grid) addMedians(ctx context.Context, c call) error {
	for usage, err := range pages.Usage(ctx, c, c.ref(), "") {
		if lacksMethod(err) {
			return nil
		} else if err != nil {
			return err
		}
		i := slices.IndexFunc(g.Columns, func(column *gridColumn) bool { return column.step == usage.Step })
		if median := usage.Seconds.GetMedian(); i >= 0 && usage.Jobs >= fewestForMedian {
			g.Columns[i].SlowAfter = max(slowFactor*median, median+slowMargin)
			g.Columns[i].longest = usage.Seconds.GetMax()
		}
	}
	return nil
}

// pick gives the indexes of the page's items.
func (g *grid) pick(ctx context.Context, c call) ([]int64, error) {
	if c.query.Get("state") == "slow" {
		return g.pickSlowest(ctx, c)
	}
	columns, states := g.Columns[:1], c.states()
	if states != nil {
		columns = g.Columns
	}
	var indexes []int64
	for _, column := range columns {
		request := column.listing(c)
		request.States, request.Brief, request.FromIndex = states, true, c.number("page")
		taken := 0
		for job, err := range pages.Jobs(ctx, c, request) {
			if err != nil {
				return nil, err
			}
			indexes = append(indexes, job.Index)
			taken++
			if taken > pageSize {
				break
			}
		}
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	if len(indexes) > pageSize {
		g.Next = indexes[pageSize]
	}
	return indexes[:min(len(indexes), pageSize)], nil
}

// listing asks for one job more than a page has, to learn where the next page starts.
func (column *gridColumn) listing(c call) *messages.ListJobsRequest {
	return &messages.ListJobsRequest{Workflow: c.ref(), Step: column.step, Item: strings.TrimSpace(c.query.Get("find")), PageSize: pageSize + 1}
}

// pickSlowest gives the items that are furthest past what is slow for one of their steps, the furthest first.
func (g *grid) pickSlowest(ctx context.Context, c call) ([]int64, error) {
	excess := map[int64]float64{}
	for _, column := range g.Columns {
		if column.SlowAfter == 0 || column.longest <= column.SlowAfter && column.Counts.Running == 0 {
			continue
		}
		request := column.listing(c)
		request.LongestFirst = true
		if !c.stopped {
			request.RunningUntil = timestamppb.New(c.now())
		}
		taken := 0
		for job, err := range pages.Jobs(ctx, c, request) {
			if err != nil {
				return nil, err
			}
			cell := column.cellOf(describeJob(c, job, 1))
			if !cell.Slow || taken == pageSize {
				break
			}
			excess[job.Index] = max(excess[job.Index], cell.Seconds/column.SlowAfter)
			taken++
		}
	}
	indexes := slices.SortedFunc(maps.Keys(excess), func(a, b int64) int { return cmp.Or(cmp.Compare(excess[b], excess[a]), cmp.Compare(a, b)) })
	return indexes[:min(len(indexes), pageSize)], nil
}

func (column *gridColumn) cellOf(j *job) *gridCell {
	made := &gridCell{Standing: j.Standing, Error: cell(j.Error)}
	if len(j.Attempts) > 0 && !j.Reused && j.State != messages.State_STATE_WAITING.Word() {
		made.Seconds = j.Attempts[0].Seconds
	}
	made.Slow = column.SlowAfter > 0 && made.Seconds > column.SlowAfter
	return made
}

func (g *grid) addRows(ctx context.Context, c call, indexes []int64) error {
	if len(indexes) == 0 {
		return nil
	}
	rows := make(map[int64]*gridRow, len(indexes))
	for _, index := range indexes {
		rows[index] = &gridRow{Index: index, Cells: make([]*gridCell, len(g.Columns))}
		g.Rows = append(g.Rows, rows[index])
	}
	rising := slices.Sorted(slices.Values(indexes))
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for i, column := range g.Columns {
		calls.Go(func() error {
			for listed, err := range pages.Jobs(ctx, c, &messages.ListJobsRequest{Workflow: c.ref(), Step: column.step, Indexes: rising}) {
				if err != nil {
					return err
				}
				row := rows[listed.Index]
				if row == nil {
					return messages.Refuse(messages.Refusal_CODE_INVALID, "the cluster's release is too old for the grid; upgrade its servers")
				}
				j := describeJob(c, listed, 1)
				row.Cells[i] = column.cellOf(j)
				if i == 0 {
					row.Item = j.Item
				}
			}
			return nil
		})
	}
	return calls.Wait()
}

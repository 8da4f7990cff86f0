package dashboard

import (
	"context"
	"fmt"

	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/sizing"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// usageSteps is how many steps a page of histograms has.
const usageSteps = 10

type usagePage struct {
	Steps []stepUsage `json:"steps"`
	Next  int64       `json:"next"`
	// Trouble says why the cluster gives no usage.
	Trouble string `json:"trouble"`
}

type stepUsage struct {
	Key         string    `json:"key"`
	Name        string    `json:"name"`
	Jobs        int64     `json:"jobs"`
	Time        histogram `json:"time"`
	Memory      histogram `json:"memory"`
	TimedOut    int64     `json:"timedOut"`
	OutOfMemory int64     `json:"outOfMemory"`
}

// histogram is one measure over a step's jobs. A bucket is its low end, its high end and its count.
type histogram struct {
	Buckets [][3]float64 `json:"buckets"`
	Median  float64      `json:"median"`
	P95     float64      `json:"p95"`
	Max     float64      `json:"max"`
	Asked   []asked      `json:"asked"`
}

type asked struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

func (a *api) usage(ctx context.Context, c call) (*usagePage, error) {
	outline, err := a.outlines.get(ctx, c)
	if err != nil {
		return nil, err
	}
	page := &usagePage{Steps: []stepUsage{}}
	skip, seen := c.number("page"), int64(0)
	for usage, err := range pages.Usage(ctx, c, c.ref(), "") {
		if lacksMethod(err) {
			page.Trouble = explain(err)
			break
		} else if err != nil {
			return nil, err
		}
		if len(page.Steps) == usageSteps {
			page.Next = seen
			break
		}
		seen++
		if seen > skip {
			page.Steps = append(page.Steps, describeUsage(usage, outline.estimates[usage.Step]))
		}
	}
	return page, nil
}

// describeUsage takes the timeout and the memory from the usage itself, because Set may have changed them.
func describeUsage(from *messages.StepUsage, estimate float64) stepUsage {
	u := stepUsage{
		Key: key(from.Step), Name: terminal.Text(from.Step), Jobs: from.Jobs, TimedOut: from.TimedOut, OutOfMemory: from.OutOfMemory,
		Time: newHistogram(from.Seconds), Memory: newHistogram(from.MemoryBytes),
	}
	u.Time.mark("estimate", estimate)
	u.Time.mark("timeout", from.Timeout.AsDuration().Seconds())
	for i, size := range sizing.AskedMemory(from.Needs) {
		name := "asked for"
		if i > 0 {
			name = fmt.Sprint("size ", i+1)
		}
		u.Memory.mark(name, float64(size))
	}
	return u
}

func newHistogram(from *messages.Distribution) histogram {
	h := histogram{Buckets: [][3]float64{}, Median: from.GetMedian(), P95: from.GetP95(), Max: from.GetMax(), Asked: []asked{}}
	for _, bucket := range from.GetBuckets() {
		h.Buckets = append(h.Buckets, [3]float64{bucket.Low, bucket.High, float64(bucket.Count)})
	}
	return h
}

func (h *histogram) mark(name string, value float64) {
	if value > 0 {
		h.Asked = append(h.Asked, asked{name, value})
	}
}

// lacksMethod reports whether a request that is well formed was refused, as a server does that is too old for it.
func lacksMethod(err error) bool {
	code := messages.CodeOf(err)
	return code == messages.Refusal_CODE_INVALID || code == messages.Refusal_CODE_CONFLICT
}

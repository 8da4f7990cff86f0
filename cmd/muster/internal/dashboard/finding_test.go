package dashboard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// stuck is a step that never starts.
func stuck() *messages.Step {
	return &messages.Step{Name: "fit", Run: []string{"fit"}, Needs: &messages.Needs{Gpus: new(1.0)}}
}

// rows gives the texts of the matches.
func (b *tab) rows(selector string) []string { return strings.Split(b.text(selector), "|") }

// retypes replaces what is in the search field.
func (b *tab) retypes(text string) {
	b.until("the search field", func() bool { return evaluate[bool](b, "harness.focus('main input', '')") })
	evaluate[chromedp.Void](b, "document.activeElement.select()")
	b.types(text)
}

func (b *tab) focused() string { return evaluate[string](b, "document.activeElement.textContent") }
func (b *tab) scrolled() int   { return evaluate[int](b, "Math.round(scrollY)") }

// shows reports whether the element that directly holds a text has it on the screen, uncut, without scrolling sideways.
func (b *tab) shows(selector, text string) bool {
	return evaluate[bool](b, `[...document.querySelectorAll(%s)].some((within) => {
		const text = %s, walker = document.createTreeWalker(within, NodeFilter.SHOW_TEXT);
		while (walker.nextNode() && !walker.currentNode.data.includes(text));
		const node = walker.currentNode, start = node.data?.indexOf(text) ?? -1;
		if (start < 0) return false;
		const range = new Range();
		range.setStart(node, start);
		range.setEnd(node, start + text.length);
		const {left, right, width} = range.getBoundingClientRect();
		for (let box = node.parentElement; box; box = box.parentElement) {
			const edge = box.getBoundingClientRect();
			if (getComputedStyle(box).overflowX !== 'visible' && (left < edge.left - 1 || right > edge.right + 1)) return false;
		}
		return width > 0;
	})`, selector, text)
}

func TestWorkflowsArePagedSearchedAndComeBackTo(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1))
	s.submit("old and stuck", stuck())
	for i := range 119 {
		s.submit(fmt.Sprint("Nightly ", i+2), &messages.Step{Name: "a", Run: []string{"true"}})
	}
	s.advance(time.Hour)
	b := s.open("")
	var seen []string
	for _, position := range []string{"1–50", "51–100", "101–120"} {
		if seen != nil {
			b.clicks(".pager a[href]", "Next")
		}
		b.sees(".total", position+" of 120 workflows")
		require.Zero(t, b.scrolled())
		seen = append(seen, b.rows("a.subject")...)
	}
	require.Equal(t, "old and stuck", seen[0])
	require.Len(t, seen, 120)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(seen))), 120)

	b.clicks(".pager a[href]", "Previous")
	b.sees(".total", "51–100")
	b.aim("a.subject", "Nightly 30")
	place := b.scrolled()
	require.Positive(t, place)
	b.clicks("a.subject", "Nightly 30")
	b.sees("h1", "Nightly 30")
	evaluate[chromedp.Void](b, "history.back()")
	b.sees(".total", "51–100")
	require.Equal(t, place, b.scrolled())
	require.Equal(t, "Nightly 30", b.focused())

	b.retypes("y 11")
	b.sees(".total", "11 workflows")
	b.retypes("#7")
	b.sees(".total", "1 workflow")
	b.sees("a.subject", "Nightly 7")
	b.clicks(".choice a", "running")
	b.sees(".empty", "No workflow matches")
}

func TestTheFocusStaysWithItsRowWhenTheListChanges(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1))
	id := s.submit("first", stuck())
	b := s.open("")
	b.sees("a.subject", "first")
	require.True(t, evaluate[bool](b, "harness.focus('a.subject', 'first')"))

	s.submit("second", stuck())
	b.sees("a.subject", "second")
	require.Equal(t, "first", b.focused())

	_, err := messages.Call(t.Context(), s, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: id}})
	require.NoError(t, err)
	b.sees("h2", "Ended")
	require.Equal(t, "first", b.focused())
	b.types(kb.Enter)
	b.sees("h1", "first")
}

const (
	longStep   = "align-the-reads-of-every-sample-against-the-reference-genome-and-sort-them"
	longWorker = "compute-node-in-the-basement-of-the-old-physics-building-"
)

// poolThatLostAWorker has run 60 jobs, of which the 41st was slow, and one was lost with the worker whose name ends in 10.
func poolThatLostAWorker(t *testing.T) *simulated {
	machines := []testkit.Machine{{Name: longWorker + "10", CPUs: 1}, {Name: longWorker + "2", CPUs: 4}, {Name: longWorker + "1", CPUs: 4}}
	s := newSimulated(t, testkit.Machines(machines...), testkit.Commands(func(c testkit.Command) testkit.Exit {
		if c.Index == 41 {
			return testkit.Exit{After: 5 * time.Minute}
		}
		return testkit.Exit{After: time.Minute}
	}))
	var items []string
	for i := range 60 {
		items = append(items, fmt.Sprintf("/data/projects/2031/cohort-of-the-northern-hospitals/sample-%d/reads-after-trimming.fastq.gz", 100-i))
	}
	id := s.submit("", &messages.Step{Name: longStep, Run: []string{"align"}, Each: each(items...)})
	s.advance(10 * time.Second)
	s.onWorker(0, (*testkit.Worker).Crash)
	s.wait(id)
	return s
}

func TestJobsAreFoundByNumberItemTimeAndWorker(t *testing.T) {
	b := poolThatLostAWorker(t).open("workflows/1/jobs")
	listsOnly := func(ending string) {
		t.Helper()
		b.until("only "+ending, func() bool { return b.text("a.subject") == longStep+ending })
	}
	for _, typed := range [][2]string{{"#58", " #58"}, {"SAMPLE-99", " #2"}, {"58 ", " #58"}} {
		b.retypes(typed[0])
		listsOnly(typed[1])
	}
	b.refreshes()
	b.clicks(".note a", "Look for 58 in items")
	listsOnly(" #43")
	b.retypes("#0")
	b.sees(".empty", "No job matches")

	b.goesTo("workflows/1/jobs")
	b.clicks("a.button", "longest first")
	b.sees("tbody tr:first-child", "#41")
	b.clicks(".pager a[href]", "Next")
	b.sees("tbody tr:nth-child(10):last-child", "#")
	b.clicks("a.button", "lost a worker")
	b.sees("tbody tr:only-child", "lost 1 worker")
	lost := b.text("a.subject")

	b.types("3")
	b.sees("td.state small", "since ")
	require.Equal(t, []string{longWorker + "1", longWorker + "2", longWorker + "10"}, b.rows("a.subject"))
	b.clicks("td a", "Jobs lost with")
	b.sees("h1", longWorker+"10")
	require.Equal(t, lost, b.text("a.subject"))
}

func TestWhatTellsRowsApartIsOnTheScreen(t *testing.T) {
	b := poolThatLostAWorker(t).open("workflows/1/jobs?find=sample-5")
	for _, width := range []int64{desktop, phone} {
		b.setWidth(width)
		b.goesTo("workflows/1/jobs?find=sample-5")
		for _, text := range []string{"#43", "58", "succeeded"} {
			require.True(t, b.shows("tbody tr:nth-child(2)", text), "%s at %d px", text, width)
		}
		b.goesTo("workers")
		for _, text := range []string{"ing-2", "0 of 4", "Drain"} {
			require.True(t, b.shows("tbody tr:nth-child(2)", text), "%s at %d px", text, width)
		}
	}
	b.photograph("long-workers")
	b.goesTo("workflows/1/jobs?find=sample-5")
	b.photograph("long-jobs")
}

// clientFunc is a [messages.Client].
type clientFunc func(context.Context, proto.Message, func(proto.Message) error) error

func (f clientFunc) Do(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	return f(ctx, request, receive)
}

func TestASlowSearchSaysSoAndGoesOnByItself(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1))
	s.wait(s.submit("", &messages.Step{Name: "a", Run: []string{"true"}, Each: upTo(3)}))
	rest := make(chan struct{})
	oneAtATime := clientFunc(func(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
		if list, is := request.(*messages.ListJobsRequest); is {
			list.PageSize = 1
			if list.PageToken != "" {
				<-rest
			}
		}
		return s.Do(ctx, request, receive)
	})
	site := serveSite(t, s, Fixed(oneAtATime), s.now)
	site.api.searches.slice = time.Nanosecond
	b := site.open("workflows/1/jobs")
	b.sees(".searching", "more may follow")
	require.Equal(t, "a #1", b.text("a.subject"))
	close(rest)
	b.sees("a.subject", "a #1|a #2|a #3")
	b.refreshes()
	b.lacks("main", "searching")
	require.Len(t, b.rows("a.subject"), 3, "a refresh keeps the whole page while it searches again")
}

func TestAServerThatIgnoresFiltersIsNotBelieved(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1))
	s.wait(s.submit("done", &messages.Step{Name: "a", Run: []string{"true"}, Each: upTo(3)}))
	s.submit("stuck", stuck())
	released := clientFunc(func(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
		if list, is := request.(*messages.ListWorkflowsRequest); is {
			request = &messages.ListWorkflowsRequest{PageSize: list.PageSize, PageToken: list.PageToken, Live: list.Live}
		}
		return s.Do(ctx, request, func(response proto.Message) error {
			if jobs, is := response.(*messages.ListJobsResponse); is {
				jobs.CanSearch = false
			}
			return receive(response)
		})
	})
	site := serveSite(t, s, Fixed(released), s.now)
	for query, want := range map[string]int{"": 2, "?find=DONE": 1, "?state=running": 1} {
		page := get[workflowPage](site, "workflows"+query)
		require.Len(t, page.Rows, want, query)
		require.EqualValues(t, want, page.Total, query)
	}
	require.Len(t, get[jobPage](site, "workflows/1/jobs?find=2").Rows, 1)
	for _, path := range []string{"workflows/1/jobs?find=x", "workflows/1/jobs?sort=longest", "worker?worker=w1"} {
		page := get[jobPage](site, path)
		require.True(t, page.Unsearchable, path)
		require.Empty(t, page.Rows, path)
	}
}

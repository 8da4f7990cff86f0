package dashboard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// talking makes each attempt say which it is. Jobs take a minute, but for those whose seconds are given by their indexes.
func talking(seconds map[int64]int) testkit.Option {
	return testkit.Commands(func(c testkit.Command) testkit.Exit {
		exit := testkit.Exit{After: time.Minute, Stdout: fmt.Sprintf("job %d, try %d\n", c.Index, c.Attempt)}
		if n, found := seconds[c.Index]; found {
			exit.After = time.Duration(n) * time.Second
		}
		if c.Args[0] == "false" && c.Index == 9 {
			exit.Code = 1
		}
		return exit
	})
}

func stepOf(jobs int64, command string) *messages.Step {
	return &messages.Step{Name: "a", Run: []string{command}, Each: upTo(jobs)}
}

// timeShown gives the ends of the axis.
func (b *tab) timeShown() (from, to time.Time) {
	b.refreshes()
	ends := evaluate[[]int64](b, "['from', 'to'].map((end) => Number(document.querySelector('.drawing').dataset[end]))")
	return time.UnixMilli(ends[0]), time.UnixMilli(ends[1])
}

func TestTheTimelineGoesByTheBrowsersClock(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1), talking(map[int64]int{1: 3600}))
	s.wait(s.submit("", stepOf(1, "true")))
	b := s.open("timeline")
	b.setTimeZone("Asia/Kathmandu")
	b.refreshes()
	// The simulation starts at midnight in UTC.
	b.sees(".timeline", "06:10")
	b.clicks(".row .bar", "a #1")
	b.sees("td", "05:45:01")

	require.Contains(t, get[drawing](s, "timeline?zone=Mars/Olympus&offset=345").SVG, "06:10")
}

func TestALostWorkerStaysInTheTimeline(t *testing.T) {
	for _, jobs := range []int64{2, timelineJobs + 1} {
		s := newSimulated(t, testkit.Machines(testkit.Machine{Name: "cpu"}, testkit.Machine{Name: "gpu", GPUs: 1}), talking(nil))
		for range timelineWorkflows + 2 {
			s.wait(s.submit("", stepOf(1, "true")))
		}
		train := stepOf(jobs, "true")
		train.Needs = &messages.Needs{Gpus: new(1.0)}
		s.submit("", train)
		s.advance(20 * time.Second)
		s.onWorker(1, (*testkit.Worker).Crash)
		s.advance(time.Minute)
		for range timelineWorkflows + 2 {
			s.submit("queued", train)
		}
		s.advance(time.Second)
		b := s.open("timeline")
		b.sees(".row[data-key=gpu] .bar.lost", "a #1, attempt 1: lost")
	}
}

func TestMarksAndBarsOpenTheirOwnAttempts(t *testing.T) {
	// The job that fails ends in the middle of its neighbours' thin bars.
	s := newSimulated(t, testkit.Machines(testkit.Machine{CPUs: 24}), talking(map[int64]int{9: 30}))
	id := s.submit("", stepOf(24, "false"))
	s.advance(45 * time.Second)
	s.onWorker(0, (*testkit.Worker).Restart)
	s.wait(id)
	b := s.open("timeline")
	at := b.aim(".target", "a #9, attempt 1: failed")
	b.do(chromedp.MouseClickXY(at.x+3, at.y+4))
	b.sees("h1", "a #9")

	b.goesTo("timeline")
	b.clicks(".bar.lost", "a #20, attempt 1")
	b.sees("h1", "a #20")
	b.sees("h2", "Log of attempt 1")
}

func TestALinkToAnEarlyAttemptOfManyFindsIt(t *testing.T) {
	attempts := []*messages.Attempt{{Number: 1}, {Number: 2}, {Number: 3}, {Number: 4}}
	require.Equal(t, []*messages.Attempt{attempts[0], attempts[2], attempts[3]}, lastAttempts(attempts, 2, 1))
	require.Equal(t, attempts[2:], lastAttempts(attempts, 2, 3))
}

func TestABusyWorkerShowsItsStragglersAndLosses(t *testing.T) {
	s := newSimulated(t, testkit.Machines(testkit.Machine{CPUs: 64}, testkit.Machine{CPUs: 64}), talking(map[int64]int{200: 400}))
	id := s.submit("", stepOf(400, "false"))
	s.advance(45 * time.Second)
	s.onWorker(0, (*testkit.Worker).Restart)
	s.wait(id)
	b := s.open("timeline")
	b.sees(".key", "64 lost")
	b.photograph("timeline-busy")
	const fills = "['lost', 'succeeded'].map((look) => getComputedStyle(document.querySelector('.load.' + look)).fill)"
	colours := evaluate[[]string](b, fills)
	require.NotEqual(t, colours[0], colours[1])
	b.clicks(".bar", "a #200, attempt 1")
	b.sees("#log", "job 200, try 1")

	b.goesTo("timeline")
	b.clicks(".name", "w1")
	b.sees("h2", "Attempts on w1")
	b.photograph("timeline-worker")
	require.Equal(t, 64, strings.Count(b.text(".row .bar.lost"), "lost"))
	b.lacks(".timeline .name", "w2")
	b.clicks("h2 a", "All workers")
	b.sees(".timeline .name", "w2")
}

func TestTheTimelineZoomsAndMoves(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1), talking(nil))
	s.wait(s.submit("", &messages.Step{Name: "oldest", Run: []string{"true"}}))
	for range timelineWorkflows + 2 {
		s.wait(s.submit("", stepOf(1, "true")))
	}
	b := s.open("timeline")
	from, to := b.timeShown()
	b.lacks(".bar", "oldest")
	b.clicks(".steer a", "Earlier")
	b.sees(".bar", "oldest")
	b.sees(".note", "This is the past")

	b.clicks(".steer a", "Latest")
	b.refreshes()
	b.types("+")
	zoomedFrom, zoomedTo := b.timeShown()
	require.Equal(t, to, zoomedTo)
	require.WithinDuration(t, from.Add(to.Sub(from)/2), zoomedFrom, time.Second)

	// A drag that starts and ends on one bar does not open it.
	at := b.aim(".row a:last-of-type .bar", "a #1")
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, at.x-20, at.y, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at.x+20, at.y, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, at.x+20, at.y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	from, to = b.timeShown()
	require.InDelta(t, 12, to.Sub(from).Seconds(), 2)
	require.Equal(t, 1, strings.Count(b.text(".row .bar"), "a #1"))
}

func TestALargeWorkflowsPastIsFoundByTime(t *testing.T) {
	s := newSimulated(t, testkit.Workers(1), talking(nil))
	started := s.now()
	status := s.wait(s.submit("", stepOf(100, "true")))
	r := recent{window: window{to: started.Add(40*time.Minute + 30*time.Second)}}
	require.NoError(t, r.add(t.Context(), s.client, status, 10))
	require.Len(t, r.attempts, 20)
	require.Equal(t, "a #31, attempt 1", r.attempts[0].Label)
	require.Equal(t, r.attempts[0].End, r.since)
	require.True(t, r.partial)

	// The search takes short looks at the history.
	var jobs int
	look := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: status.Id}, WithJobs: true, EnoughJobs: 3}
	require.NoError(t, messages.Stream(t.Context(), s.client, look, func(response *messages.WatchResponse) error {
		jobs += len(response.Jobs)
		return nil
	}))
	require.Equal(t, 3, jobs)
}

func TestTheKeyboardReachesEveryBar(t *testing.T) {
	s := newSimulated(t, testkit.Workers(2), talking(nil))
	s.submit("", stepOf(20, "true"))
	s.advance(150 * time.Second)
	b := s.open("timeline?span=140")
	b.presses(".drawing", "")
	b.types(kb.ArrowRight + kb.ArrowDown)
	b.sees(".readout", "w2")
	b.types(kb.End + kb.ArrowLeft)
	b.sees(".readout", "succeeded")
	job, _, _ := strings.Cut(b.text(".readout"), ",")

	// The focus stays with its attempt while the bar before it leaves the window.
	s.advance(time.Minute)
	b.refreshes()
	b.types(kb.Enter)
	b.sees("h1", job)
}

func TestAPhoneShowsNamesThatDifferAndThePresent(t *testing.T) {
	var machines []testkit.Machine
	for _, n := range []int{10, 2, 1} {
		machines = append(machines, testkit.Machine{Name: fmt.Sprintf("计算集群东区机房高内存节点-%d.batch.internal.example.org", n)})
	}
	s := newSimulated(t, testkit.Machines(machines...), talking(nil))
	s.submit("", stepOf(9, "true"))
	s.advance(150 * time.Second)
	b := s.open("timeline")
	b.sees(".timeline", "running")
	b.photograph("timeline-names")
	for _, width := range []int64{desktop, phone} {
		b.setWidth(width)
		b.refreshes()
		require.Regexp(t, `-1\..*-2\..*-10\.`, evaluate[string](b, "[...document.querySelectorAll('.timeline .name')].map((name) => name.firstChild.data).join()"))
		require.True(t, evaluate[bool](b, `[...document.querySelectorAll('.timeline :is(text, .bar)')].every((part) => {
			const [box, frame] = [part, part.closest('.drawing')].map((element) => element.getBoundingClientRect());
			return box.left >= frame.left && box.right <= frame.right;
		})`), "at %d px", width)
		require.InDelta(t, 1, evaluate[float64](b, "document.querySelector('.timeline').getScreenCTM().a"), 0.01, "it is not scaled down")
	}
}

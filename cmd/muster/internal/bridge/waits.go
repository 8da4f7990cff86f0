package bridge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/messages"
)

const (
	// waitInterval is how long a workflow stands still before the cluster is asked why.
	waitInterval = 2 * time.Second
	// quietIntervals is how many of those pass with no job of the client running, before it is told of an ordinary wait.
	quietIntervals = 3
	// maxExplained is how many workflows are asked about in one interval. They take turns.
	maxExplained = 32
)

// explainWaits keeps the client from waiting in silence, until the context ends.
func (b *bridge) explainWaits(ctx context.Context) {
	ticker := time.NewTicker(waitInterval)
	defer ticker.Stop()
	var (
		before = map[*work]int64{}
		told   = map[string]bool{}
		quiet  int
		turn   int
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		var still []*work
		still, before = standingStill(b.allWorks(), before)
		quiet++
		if len(still) < len(before) || len(still) == 0 {
			quiet = 0
		}
		if len(still) == 0 {
			clear(told)
		}
		for range min(len(still), maxExplained) {
			turn++
			if reason := b.explainWait(ctx, still[turn%len(still)], quiet == quietIntervals); reason != "" && !told[reason] {
				told[reason] = true
				b.notify("%s", reason)
			}
		}
	}
}

// standingStill gives the works in which no job runs, and none has finished since before. It also counts the finished jobs of all.
func standingStill(works []*work, before map[*work]int64) (still []*work, now map[*work]int64) {
	now = map[*work]int64{}
	for _, w := range works {
		status := w.status.Load()
		if status == nil || status.EndedAt != nil {
			continue
		}
		now[w] = status.Counts.GetSucceeded() + status.Counts.GetFailed()
		if earlier, known := before[w]; known && earlier == now[w] && status.Counts.GetRunning() == 0 {
			still = append(still, w)
		}
	}
	slices.SortFunc(still, func(a, b *work) int { return cmp.Compare(a.request, b.request) })
	return still, now
}

// explainWait says why a workflow waits, if no worker could run it or anyReason is set. No other worker can join a private
// node, so there it cancels what could never run. Errors are left for the watch to report.
func (b *bridge) explainWait(ctx context.Context, w *work, anyReason bool) string {
	why, err := messages.Call(ctx, b.client, &messages.WhyRequest{Workflow: w.ref()})
	if err != nil || len(why.Waits) == 0 {
		return ""
	}
	at := slices.IndexFunc(why.Waits, (*messages.Wait).GetImpossible)
	wait := why.Waits[max(at, 0)]
	reason := fmt.Sprintf("step %q %s", wait.Step, wait.Reason)
	switch {
	case at >= 0 && b.isPrivate:
		reason = fmt.Sprintf("this machine cannot run it: %s; ask for less, or use a cluster", reason)
		w.refusal.Store(&reason)
		_, _ = messages.Call(ctx, b.client, &messages.CancelRequest{Workflow: w.ref(), Reason: reason})
		return ""
	case at >= 0:
		return reason + "; it waits for such a worker to join"
	case anyReason:
		return fmt.Sprintf("nothing has run for %v: %s", quietIntervals*waitInterval, reason)
	}
	return ""
}

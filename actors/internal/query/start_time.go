package query

import (
	"fmt"
	"time"

	"github.com/muster/muster/actors/internal/delay"
)

const aboutToStart = "is about to start"

func waitsForStart(start time.Time) string { return "waits for its start time, " + delay.Format(start) }

// AddTime says how far off a start time is, which the store cannot know.
func (w Waits) AddTime(now time.Time) {
	if w.start.IsZero() {
		return
	}
	timeless := waitsForStart(w.start)
	reason := aboutToStart
	if w.start.After(now) {
		reason = fmt.Sprintf("%s, which is in %s", timeless, max(w.start.Sub(now).Round(time.Second), time.Second))
	} else if w.dormant {
		reason = fmt.Sprintf("was due at %s, and waits its turn among the workflows that are due", delay.Format(w.start))
	}
	for _, wait := range w.Response.Waits {
		if wait.Reason == timeless {
			wait.Reason = reason
		}
	}
}

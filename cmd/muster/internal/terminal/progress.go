package terminal

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

const (
	redrawEvery = 200 * time.Millisecond
	// The rate looks back at least this long, and over at least this many changes, so that it
	// follows quick jobs closely and is still steady with slow ones.
	rateWindow  = 20 * time.Second
	rateChanges = 30
	widestBar   = 30
	slimmestBar = 8
)

// Progress is a bar on the console's status line. It shows nothing unless the console is interactive.
type Progress struct {
	counts   atomic.Pointer[messages.Counts]
	transfer atomic.Pointer[Transfer]
	stopped  chan struct{}
	drawer   sync.WaitGroup
}

// StartProgress shows a bar, after a moment, until [Progress.Stop].
func StartProgress(console *Console) *Progress {
	p := &Progress{stopped: make(chan struct{})}
	if console.Interactive {
		p.drawer.Go(func() { p.draw(console) })
	}
	return p
}

// Update gives the bar new counts, which must not change afterwards.
func (p *Progress) Update(counts *messages.Counts) { p.counts.Store(counts) }

// Stop removes the bar.
func (p *Progress) Stop() {
	close(p.stopped)
	p.drawer.Wait()
}

func (p *Progress) draw(console *Console) {
	defer console.HideStatus()
	ticker := time.NewTicker(redrawEvery)
	defer ticker.Stop()
	var pace pace
	for {
		select {
		case <-p.stopped:
			return
		case now := <-ticker.C:
			moving := p.transfer.Load().text()
			if counts := p.counts.Load(); counts != nil {
				pace.note(now, counts.Succeeded+counts.Failed)
				console.showStatus(func(width int) string {
					if moving == "" || len(moving)+len("  ") > width {
						return bar(console, counts, pace, now, width)
					}
					return bar(console, counts, pace, now, width-len(moving)-len("  ")) + "  " + moving
				})
			} else if moving != "" {
				console.showStatus(func(width int) string { return moving[:max(0, min(len(moving), width))] })
			}
		}
	}
}

// pace is the recent moments at which the number of finished jobs changed, oldest first.
type pace []sample

type sample struct {
	at   time.Time
	done int64
}

func (p *pace) note(now time.Time, done int64) {
	samples := *p
	if n := len(samples); n > 0 && done < samples[n-1].done {
		samples = nil // A retry has revived some jobs, so start again.
	}
	if n := len(samples); n == 0 || done > samples[n-1].done {
		samples = append(samples, sample{now, done})
	}
	for len(samples) > rateChanges && now.Sub(samples[0].at) > rateWindow {
		samples = samples[1:]
	}
	*p = samples
}

// rate is in jobs a second, or zero while it is unknown. A pause lowers it only once it has outlasted
// the usual gap between changes.
func (p pace) rate(now time.Time) float64 {
	if len(p) < 2 {
		return 0
	}
	first, last := p[0], p[len(p)-1]
	span := last.at.Sub(first.at)
	span += max(0, now.Sub(last.at)-span/time.Duration(len(p)-1))
	return float64(last.done-first.done) / span.Seconds()
}

func bar(console *Console, counts *messages.Counts, pace pace, now time.Time, width int) string {
	total, left := counts.Total(), counts.Waiting+counts.Running
	text := fmt.Sprintf("%s/%s", humanize.Comma(total-left), humanize.Comma(total))
	if counts.Failed > 0 {
		text += fmt.Sprintf("  %s failed", humanize.Comma(counts.Failed))
	}
	text += fmt.Sprintf("  %s running", humanize.Comma(counts.Running))
	if rate := pace.rate(now); rate > 0 {
		seconds := min(float64(left)/rate, (100 * 365 * 24 * time.Hour).Seconds())
		text += fmt.Sprintf("  %s  %s left", perTime(rate), units.FormatDuration(time.Duration(seconds+1)*time.Second))
	}
	cells := min(widestBar, width-len(text)-len("[] "))
	if cells < slimmestBar || total == 0 {
		return text[:max(0, min(len(text), width))]
	}
	colour, full := Green, int((total-left)*int64(cells)/total)
	if counts.Failed > 0 {
		colour = Yellow
	}
	return "[" + console.Paint(colour, strings.Repeat("=", full)) + strings.Repeat(" ", cells-full) + "] " + text
}

func perTime(rate float64) string {
	switch {
	case rate >= 100:
		return humanize.Comma(int64(rate)) + "/s"
	case rate >= 1:
		return fmt.Sprintf("%.1f/s", rate)
	case rate*60 >= 1:
		return fmt.Sprintf("%.1f/min", rate*60)
	}
	return fmt.Sprintf("%.1f/h", rate*3600)
}

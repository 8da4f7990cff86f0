//go:build unix

package process

import (
	"time"

	"github.com/muster/muster/cluster/internal/footprint"
)

// usageInterval is the least time between two reports of a running command's usage, and before the first.
const usageInterval = time.Second

// gauges is what a helper keeps for measuring one command after another.
type gauges struct {
	tree  footprint.Descendants
	peaks peakFilter
}

// meter is a job's measuring of its processes.
type meter struct {
	gauges    *gauges
	watch     footprint.Watch
	startedAt time.Time
	crowd     int
	// measuresAsked and measuresTaken count the readings that the host has asked for, and those that it was sent.
	measuresAsked, measuresTaken int
	// told is the usage that the host has, and toldAt is when it was sent.
	told   footprint.Usage
	toldAt time.Time
}

func newMeter(g *gauges, pid int, limit int64, now time.Time) meter {
	g.tree.Begin(pid)
	return meter{gauges: g, watch: footprint.NewWatch(&g.tree, limit), startedAt: now, toldAt: now}
}

func (m *meter) lookAt() time.Time { return m.startedAt.Add(m.watch.Due()) }

// look measures the job, and kills it if it has passed its limit. It is given no time to clean up, in which it could take
// the memory of its neighbours.
func (j *job) look(now time.Time) {
	overLimit := j.watch.Look(now.Sub(j.startedAt), j.exit.CPUTime, j.crowd)
	if overLimit {
		// A command that was being stopped already keeps its first reason.
		j.exit.OutOfMemory = j.phase < terminating
		j.enter(killing, now)
	}
}

// reportUsage answers a request for a reading. Otherwise it tells the host of a change, unless the host is not keeping up.
func (h *helper) reportUsage(now time.Time) {
	m := &h.job.meter
	if m.measuresTaken != m.measuresAsked {
		m.measuresTaken = m.measuresAsked
		if h.job.measuring() {
			h.job.look(now)
		}
		h.outbox = appendFrame(h.outbox, frameMeasure, appendUsage(nil, m.watch.Usage()))
		h.briskUntil = now
		return
	}
	if now.Sub(m.toldAt) < usageInterval || h.backedUp() {
		return
	}
	usage := m.watch.Usage()
	if usage == m.told {
		return
	}
	m.told = usage
	m.toldAt = now
	h.outbox = appendFrame(h.outbox, frameUsage, appendUsage(nil, usage))
}

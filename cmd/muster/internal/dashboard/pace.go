package dashboard

import (
	"maps"
	"sync"
	"time"
)

// paceWindow is how far back a rate looks. A workflow that nobody has asked about for as long is forgotten.
const paceWindow = time.Minute

// paces measures how fast workflows finish jobs, from what the pages' polls have seen. The zero value is ready.
type paces struct {
	mu      sync.Mutex
	samples map[int64][]sample
}

type sample struct {
	at       time.Time
	finished int64
	running  bool
}

// rate notes a sample, and gives the recent jobs a second. It reports false until it has seen enough to say.
// The rate is zero once nothing runs and the next job is overdue.
func (p *paces) rate(workflow int64, now sample) (float64, bool) {
	const enoughTime, enoughJobs = 3 * time.Second, 5
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.samples == nil {
		p.samples = map[int64][]sample{}
	}
	maps.DeleteFunc(p.samples, func(_ int64, samples []sample) bool { return now.at.Sub(samples[len(samples)-1].at) > paceWindow })

	samples := p.samples[workflow]
	switch last := len(samples) - 1; {
	case last < 0 || now.finished < samples[last].finished:
		// A retry lowers the count of finished jobs, so start again.
		samples = []sample{now}
	case now.at.Sub(samples[last].at) >= time.Second:
		samples = append(samples, now)
	}
	for now.at.Sub(samples[0].at) > paceWindow {
		samples = samples[1:]
	}
	p.samples[workflow] = samples

	elapsed, finished := now.at.Sub(samples[0].at), now.finished-samples[0].finished
	if elapsed < enoughTime || finished < enoughJobs {
		return 0, false
	}
	overdue := max(enoughTime, 3*elapsed/time.Duration(finished))
	if !now.running && sinceProgress(samples, now) >= overdue {
		return 0, true
	}
	return float64(finished) / elapsed.Seconds(), true
}

// sinceProgress is how long the count of finished jobs is known to have stood where it is now.
func sinceProgress(samples []sample, now sample) time.Duration {
	for _, earlier := range samples {
		if earlier.finished == now.finished {
			return now.at.Sub(earlier.at)
		}
	}
	return 0
}

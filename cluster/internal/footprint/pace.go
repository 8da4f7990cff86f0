package footprint

import "time"

const (
	// firstLook spares a short command any look at all.
	firstLook = 5 * time.Millisecond
	// calmInterval is the usual time between looks at a command that is not growing.
	calmInterval = 2 * time.Second
	// longestInterval bounds the time between looks, whatever they cost.
	longestInterval = 30 * time.Second
	// youth is the part of its age after which a growing command is looked at again.
	youth = 4

	// shortestInterval is the time between looks at a command that is about to pass its limit.
	shortestInterval = 10 * time.Millisecond
	// A command with a limit may start to grow at any moment. It is looked at as often as its turn comes in the crowd,
	// unless even the fastest growth could not use up its headroom by then.
	turn = 8 * time.Millisecond
	// turnRest lengthens a turn to this many times the cost of a look.
	turnRest      = 50
	shortestTurns = 50 * time.Millisecond
	fastestGrowth = 4 << 30 // bytes a second

	// After work that took some CPU time, the watch rests for a multiple of it. The multiple is small while something is
	// happening, and large while nothing is.
	urgentRest  = 10
	suspectRest = 100
	calmRest    = 10_000
	// restGrowth is how much longer the rest gets with each proportional size that shows nothing new.
	restGrowth = 4
)

// pace decides when to look, and when a proportional size can be afforded. Its times are ages of the command.
type pace struct {
	lookedAt, interval, due time.Duration
	// usualCost follows the cost of a look down at once and up slowly, since a single one may have had to list all processes.
	usualCost time.Duration

	measuredAt, measureCost time.Duration
	measureRest             int64
}

// sight is what one look found.
type sight struct {
	age, cost time.Duration
	// risen is by how many bytes the resident size has grown since the last look.
	risen int64
	// growing says that the peak is much higher than before.
	growing bool
	limited bool
	// headroom is how many bytes the command is sure to be below its limit.
	headroom int64
	crowd    int
}

func newPace() pace { return pace{interval: firstLook, due: firstLook, measureRest: urgentRest} }

// plan sets the time of the next look.
func (p *pace) plan(s sight) {
	p.usualCost = min(s.cost, 2*p.usualCost+time.Microsecond)
	calm := min(max(calmInterval, p.usualCost*calmRest), longestInterval)
	p.interval = min(2*p.interval, calm)
	if s.growing {
		p.interval = min(p.interval, max(s.age/youth, shortestInterval), calmInterval)
	}
	if s.limited {
		p.interval = min(p.interval, p.safeInterval(s))
	}
	p.lookedAt = s.age
	p.due = s.age + max(p.interval, min(s.cost*urgentRest, longestInterval))
}

// safeInterval is how long a command with a limit may be left alone.
func (p *pace) safeInterval(s sight) time.Duration {
	seconds := float64(s.headroom) / fastestGrowth
	round := time.Duration(s.crowd) * max(turn, p.usualCost*turnRest)
	seconds = max(seconds, shortestTurns.Seconds(), round.Seconds())
	if s.risen > slack {
		// Look again when half of the headroom is gone, at the rate just seen.
		rate := float64(s.risen) / (s.age - p.lookedAt).Seconds()
		seconds = min(seconds, float64(s.headroom)/2/rate)
	}
	return max(shortestInterval, time.Duration(min(seconds, longestInterval.Seconds())*float64(time.Second)))
}

// mayMeasure reports whether the rest after the last proportional size is over. It is shorter for a command that is suspected
// of having passed its limit.
func (p *pace) mayMeasure(age time.Duration, suspect bool) bool {
	rest := p.measureRest
	if suspect {
		rest = min(rest, suspectRest)
	}
	return age >= p.measuredAt+p.measureCost*time.Duration(rest)
}

func (p *pace) noteMeasure(age, cost time.Duration, foundPeak bool) {
	p.measuredAt = age
	p.measureCost = cost
	p.measureRest = min(p.measureRest*restGrowth, calmRest)
	if foundPeak {
		p.measureRest = urgentRest
	}
}

package executor

const (
	// longestPause is the most ticks that a ration waits after a refusal before it grows again.
	longestPause = 16
	// restTicks is how long no command must have run before a worker that has functions too gets all its slots back.
	restTicks = 60
)

// ration decides how many jobs a worker takes at once, while its machine cannot start as many commands as it has slots.
// It falls at a refusal, and doubles with each quiet tick as far as the machine's measured room.
type ration struct {
	// slots is the decision, from zero to most.
	slots, most int
	// hasFunctions says that some jobs need no process, and should not be held back for long by those that do.
	hasFunctions bool

	running int
	// pause is how many ticks the ration waits after a refusal before it grows. It doubles each time that growing leads
	// to another refusal.
	pause int
	// quiet counts the ticks since the last refusal.
	quiet int
	// rested counts the ticks since a command last ran.
	rested int
	// fruitless counts the tries in a row at which not even one command could start.
	fruitless   int
	everStarted bool
}

// newRation makes a ration. A worker with no functions starts within the machine's measured room, so that it is not
// given a gang of which only some members could start.
func newRation(most, room int, hasFunctions bool) ration {
	if hasFunctions {
		return ration{slots: most, most: most, hasFunctions: true}
	}
	return ration{slots: min(most, max(room, 1)), most: most}
}

func (r *ration) reduced() bool { return r.slots < r.most }

func (r *ration) begin() {
	r.running++
	r.rested = 0
}

// end records the end of a command that was not refused for a shortage. It either ran, or failed to start for a reason
// of its own.
func (r *ration) end() {
	r.running--
	r.fruitless = 0
	r.everStarted = true
}

// refuse records that the machine lacked the resources to start a command, and has room for only this many.
func (r *ration) refuse(room int) {
	r.running--
	if room == 0 && r.slots > 0 {
		r.fruitless++
	}
	r.slots = min(r.slots, room)
	switch {
	case r.pause == 0 || r.quiet > 2*longestPause:
		r.pause = 1
	case r.quiet > r.pause:
		r.pause = min(2*r.pause, longestPause)
	}
	r.quiet = 0
}

// tick is called once a second, and lets the ration grow back towards the measured room.
func (r *ration) tick(room int) {
	r.quiet++
	if r.running == 0 {
		r.rested++
	}
	switch {
	case r.slots == 0:
		r.slots = 1
	case r.hasFunctions && r.rested >= restTicks:
		r.slots = r.most
	case r.quiet > r.pause:
		r.slots = max(r.slots, min(2*r.slots, room, r.most))
	}
}

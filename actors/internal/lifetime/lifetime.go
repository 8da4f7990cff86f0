// Package lifetime decides how a worker with a time limit divides its life, and how much of that a job needs.
//
// The worker runs jobs, then tells them to stop, then kills what is left, and then has a moment to report and exit.
package lifetime

import "time"

const (
	// usualGrace is the kill_after for which every worker leaves room. It is that of a step which names none.
	usualGrace = 10 * time.Second
	// reporting is the time for the last results to reach the leader, and exiting the time for the process to end.
	reporting = 2 * time.Second
	exiting   = time.Second
	windDown  = usualGrace + reporting + exiting
)

// Limit is how long a worker may live. Its methods give times since the worker's start.
type Limit time.Duration

// Working is when the worker hands its jobs back.
func (l Limit) Working() time.Duration { return l.before(windDown) }

// LastKill is when the last command is killed, if it has not stopped.
func (l Limit) LastKill() time.Duration { return l.before(reporting + exiting) }

// Exit is when the worker goes, whatever it has yet to report.
func (l Limit) Exit() time.Duration { return l.before(exiting) }

// before gives the time at which a margin is left. The margins of a short life shrink, so that together they take a quarter of it.
func (l Limit) before(margin time.Duration) time.Duration {
	life := time.Duration(l)
	scale := min(1, float64(life)/float64(4*windDown))
	return life - time.Duration(float64(margin)*scale)
}

// Notice is how much earlier than the others a job with this kill_after is handed back.
func Notice(killAfter time.Duration) time.Duration { return max(0, killAfter-usualGrace) }

// Needed is how long a worker must still be working for a job to be placed on it.
func Needed(estimate, killAfter time.Duration) time.Duration { return estimate + Notice(killAfter) }

// Outlives reports whether a job that was handed back had so much of its worker's life that no such worker is likely to
// see it end. One that only started late says nothing about that.
func Outlives(ran, life time.Duration) bool { return ran >= life-life/4 }

package resident

import (
	"io"
	"time"

	"github.com/muster/muster/cluster/internal/footprint"
	"github.com/muster/muster/cluster/internal/process"
)

// freezeMargin is how late a timer must be for the worker to conclude that it was frozen.
const freezeMargin = 250 * time.Millisecond

// Handler takes what comes of one job. Its methods may block, and are not called from within [Program.Run].
type Handler interface {
	// Print takes the program's output, and must not keep it. It is never called concurrently with itself, Note or Done.
	Print(stderr bool, data []byte)
	// Note takes a remark of Muster's own for the job's log.
	Note(text string)
	// Answer says where the bytes of an answer go. It is called only if there are some. An error, also of the writer, ends the
	// program and becomes the job's Fault.
	Answer(status int, size int64) (io.Writer, error)
	// Done is called once, and last.
	Done(Outcome)
}

// Outcome tells how a job ended.
type Outcome struct {
	// Answered says that the program answered, and lives on. Otherwise nothing of it is left.
	Answered bool
	// Exit is how the program ended or, if it answered, has the status as its Code. Its usage is that of this job.
	Exit process.Exit
	// Fault, if set, is why the program had to be ended.
	Fault error
	// Started says that a process was started for this job, and Unread that the program never began to read it.
	Started, Unread bool
}

// Job is one item for a program. Its methods never block, and do nothing once it is done.
type Job struct {
	Index int64
	Item  []byte
	// Timeout, unless zero, is how long the job may take, with the start of a process for it.
	Timeout time.Duration
	// Spec is the process to start if the program has none. Its streams and its timeout must be left out.
	Spec    process.Spec
	Handler Handler

	program *Program
	// The rest is guarded by the program's lock.
	handedAt          time.Time
	stopped, timedOut bool
	started           bool
	// suspendedBefore is the suspension of the present process before this job, less that of earlier processes during it.
	suspendedBefore time.Duration
	// frozen is the time for which the worker was frozen, as far as the timer has shown it.
	frozen time.Duration
	timer  *time.Timer
	due    time.Time
}

// Stop ends the program, unless it has answered.
func (j *Job) Stop() {
	j.program.mu.Lock()
	defer j.program.mu.Unlock()
	if in := j.holder(); in != nil {
		j.stopped = true
		in.stop()
	}
}

// Renew does nothing, because a resident job is never exclusive.
func (*Job) Renew(time.Time) {}

// Suspended is how long the job has been suspended in all.
func (j *Job) Suspended() time.Duration {
	j.program.mu.Lock()
	defer j.program.mu.Unlock()
	if in := j.holder(); in != nil {
		return in.process.Suspended() - j.suspendedBefore
	}
	return 0
}

// Usage returns what the job has used, as of the last look at its program.
func (j *Job) Usage() footprint.Usage {
	j.program.mu.Lock()
	defer j.program.mu.Unlock()
	if in := j.holder(); in != nil {
		return in.meter.soFar(in.process.Usage())
	}
	return footprint.Usage{}
}

// holder returns the process that has the job, or nil once it is done.
func (j *Job) holder() *instance {
	if in := j.program.current; in != nil && in.job == j {
		return in
	}
	return nil
}

func (j *Job) startClock(now time.Time) {
	j.handedAt = now
	if j.Timeout > 0 {
		j.due = now.Add(j.Timeout)
		j.timer = time.AfterFunc(j.Timeout, j.checkClock)
	}
}

func (j *Job) stopClock() {
	if j.timer != nil {
		j.timer.Stop()
	}
}

// checkClock stops a job that has had its time. A worker that was frozen took neither output nor an answer, so the job is not
// charged for that.
func (j *Job) checkClock() {
	j.program.mu.Lock()
	defer j.program.mu.Unlock()
	in := j.holder()
	if in == nil || j.stopped {
		return
	}
	now := time.Now()
	suspended := in.process.Suspended() - j.suspendedBefore
	left := j.Timeout + suspended + j.frozen - now.Sub(j.handedAt)
	if late := now.Sub(j.due); left < -freezeMargin && late > freezeMargin {
		left = min(late, j.Timeout)
		j.frozen = now.Sub(j.handedAt) - suspended - j.Timeout + left
	}
	if left > 0 {
		j.due = now.Add(left)
		j.timer.Reset(left)
		return
	}
	j.stopped = true
	j.timedOut = in.fault == nil || in.isUnread()
	in.stop()
}

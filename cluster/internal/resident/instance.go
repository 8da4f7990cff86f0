package resident

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/muster/muster/cluster/internal/process"
)

const (
	// bufferSize is the most bytes in one read, and the usual capacity of a pipe.
	bufferSize = 64 << 10
	// exitGrace is how long an idle program is given to exit once descriptor 3 has ended, and then again after TERM.
	exitGrace = time.Second
	// firstAnswerPatience is how long a program may take over its first job before the user is told what it is waiting for.
	firstAnswerPatience = 30 * time.Second
)

// instance is one process of a program. The program's lock guards it, except where its parts say otherwise.
type instance struct {
	*Program
	process *process.Process
	// pipes is nil until the process is about to start, and if it never does.
	pipes *pipes
	// tasks counts the goroutines that use the pipes. They end when exited closes.
	tasks  sync.WaitGroup
	exited chan struct{}
	timers []*time.Timer

	job      *Job
	answered int64
	// leaving says that the process is gone or is being ended. It is sent nothing more, and its answers are ignored.
	leaving bool
	// fault is what the program did wrong, if that is why it is leaving.
	fault error

	sending sending
	answer  answer
	output  output
	meter   meter
}

// connect is called when there is room for the process.
func (in *instance) connect() ([process.ConnectedFiles]*os.File, error) {
	pipes, theirs, err := openPipes()
	if err != nil {
		return theirs, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pipes = pipes
	in.answer.buffer = make([]byte, bufferSize)
	in.output.buffer = make([]byte, bufferSize)
	in.tasks.Go(in.followAnswers)
	in.tasks.Go(func() { in.followOutput(pipes.stdout, false) })
	in.tasks.Go(func() { in.followOutput(pipes.stderr, true) })
	in.after(firstAnswerPatience, in.warnIfSilent)
	in.hand(in.job)
	return theirs, nil
}

func (in *instance) after(d time.Duration, f func()) {
	in.timers = append(in.timers, time.AfterFunc(d, f))
}

func (in *instance) warnIfSilent() {
	in.mu.Lock()
	silent := in.answered == 0 && !in.leaving && in.process.Suspended() == 0
	unread := in.isUnread()
	in.mu.Unlock()
	switch {
	case silent && unread:
		in.host.Warn(fmt.Sprintf("has not read its first job after %s; unless it is still starting, check that it reads descriptor 3", firstAnswerPatience))
	case silent:
		in.host.Warn(fmt.Sprintf("has not answered its first job after %s; unless it is still working, check that it writes a line to descriptor 4 and flushes it", firstAnswerPatience))
	}
}

// stop sends TERM, and KILL after the step's kill_after.
func (in *instance) stop() {
	in.leaving = true
	in.process.Stop()
	in.endJobs()
}

// fail ends a program that cannot be trusted with another job.
func (in *instance) fail(fault error) {
	if !in.leaving {
		in.fault = fault
		in.stop()
		in.after(exitGrace, in.process.Kill)
	}
}

// retire ends a program that has no job.
func (in *instance) retire() {
	in.leaving = true
	in.endJobs()
	in.after(exitGrace, in.process.Stop)
	in.after(2*exitGrace, in.process.Kill)
}

// finish is called when nothing is left of the process.
func (in *instance) finish(exit process.Exit) {
	in.drain()
	in.output.mu.Lock()
	in.mu.Lock()
	in.leaving = true
	job := in.job
	unread := in.isUnread()
	in.mu.Unlock()
	if job != nil {
		in.output.release(job.Handler)
		in.noteReplacement(job, exit, unread)
	}
	lastWords := in.output.held
	in.output.mu.Unlock()

	in.mu.Lock()
	// A job may have come meanwhile. It was sent nothing.
	job = in.job
	in.job = nil
	in.current = nil
	in.close()
	onEnd := in.onEnd
	in.onEnd = nil
	if job != nil && in.passesOn(job, unread) {
		job.suspendedBefore -= in.process.Suspended()
		in.start(job)
		job = nil
	}
	in.mu.Unlock()

	if text := lastWords.summary(); text != "" {
		in.host.Warn("printed this after its last job: " + text)
	}
	if job != nil {
		job.stopClock()
		exit.TimedOut = job.timedOut
		exit.CPUTime = in.meter.rest(exit.CPUTime, time.Since(job.handedAt))
		job.Handler.Done(Outcome{Exit: exit, Fault: in.fault, Started: job.started, Unread: unread})
	}
	for _, ended := range onEnd {
		ended()
	}
}

// drain takes over from the goroutines, and handles what the process has left in its pipes. That may be a whole answer.
func (in *instance) drain() {
	in.mu.Lock()
	pipes := in.pipes
	close(in.exited)
	in.mu.Unlock()
	if pipes == nil {
		return
	}
	pipes.interrupt()
	in.tasks.Wait()
	for left := pipes.answers.unread(); left > 0; left -= bufferSize {
		in.readAnswers()
	}
	in.output.mu.Lock()
	defer in.output.mu.Unlock()
	in.drainOutput()
}

// passesOn reports whether the job had no part in the end of the process, and goes to a new one at no charge. A process that has
// answered nothing passes nothing on, or a program that cannot start would be started for ever.
func (in *instance) passesOn(job *Job, unread bool) bool {
	return unread && in.answered > 0 && !job.stopped
}

// noteReplacement tells a job why it has to wait for a new process, unless the last one simply left.
func (in *instance) noteReplacement(job *Job, exit process.Exit, unread bool) {
	in.mu.Lock()
	passes := in.passesOn(job, unread)
	fault := in.fault
	in.mu.Unlock()
	if passes && fault == nil && exit.Code != 0 {
		job.Handler.Note(fmt.Sprintf("the program ended with status %d before this job, and is started again", exit.Code))
	}
}

func (in *instance) close() {
	for _, timer := range in.timers {
		timer.Stop()
	}
	if in.pipes != nil {
		in.pipes.close()
	}
}

// hasExited reports whether the goroutines have been told to end, so that no new one may start.
func (in *instance) hasExited() bool {
	select {
	case <-in.exited:
		return true
	default:
		return false
	}
}

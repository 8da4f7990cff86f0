package resident

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/muster/muster/cluster/internal/process"
)

// closedPatience is how long a program that has closed descriptor 4 is taken to be on its way out.
const closedPatience = 10 * time.Second

var (
	errClosed = errors.New("the program closed descriptor 4, and so cannot answer")
	errHasty  = errors.New("the program answered before it had read the whole job: a line \"ID SIZE INDEX\", SIZE bytes and a newline")
)

// answer is the state of the answer to the job in hand.
type answer struct {
	parser parser
	// owed is how many bytes of the job the program had yet to read when that was last looked at.
	owed int
	// content takes the answer's bytes. It and buffer belong to the one goroutine that reads answers.
	content io.Writer
	buffer  []byte
}

// followAnswers reads descriptor 4 until the process has exited.
func (in *instance) followAnswers() {
	in.pipes.answers.follow(in.readAnswers)
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.hasExited() {
		in.after(closedPatience, func() { in.failUnlocked(errClosed) })
	}
}

func (in *instance) failUnlocked(fault error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.fail(fault)
}

// readAnswers reads once, and returns what [end.read] did. The reading and the judging happen under one lock, so that nothing which
// was written before a job was handed over can be judged as if it came after.
func (in *instance) readAnswers() int {
	in.mu.Lock()
	n := in.pipes.answers.read(in.answer.buffer)
	job := in.job
	content, err := in.parse(in.answer.buffer[:max(n, 0)])
	if err != nil {
		in.fail(err)
	}
	parsed := in.answer.parser
	counts := job != nil && !in.leaving
	blameless := err != nil && in.answered > 0 && in.isUnread()
	in.mu.Unlock()

	if blameless {
		in.host.Warn("is started again, and the result of its last job may be wrong: " + err.Error())
	}
	if !counts {
		return n
	}
	if parsed.lineEnded && parsed.size() > 0 {
		if err := in.keep(job, &parsed, content); err != nil {
			in.failUnlocked(err)
			return n
		}
	}
	if parsed.complete() {
		in.complete(job, parsed.status())
	}
	return n
}

// parse returns the part of the data that is the content of the job's answer, or what is wrong with it.
func (in *instance) parse(data []byte) (content []byte, err error) {
	a := &in.answer
	if in.leaving {
		return nil, nil
	}
	if in.job == nil || !a.parser.begun() {
		data = skipBlanks(data)
		if len(data) == 0 {
			return nil, nil
		}
		if err := in.checkIsDue(data); err != nil {
			return nil, err
		}
	}
	content, rest, err := a.parser.feed(data)
	if err != nil || !a.parser.complete() {
		return content, err
	}
	rest = skipBlanks(rest)
	if len(rest) > 0 {
		return nil, fmt.Errorf("the program wrote %s to descriptor 4 after its answer; give each job one answer, whose SIZE counts bytes", excerpt(rest))
	}
	// A program that copies its item into its answer may read the job's last newline afterwards.
	if a.owed > 0 {
		in.send()
		if len(in.sending.unsent) > 0 || in.pipes.unreadJobs() > 1 {
			return nil, errHasty
		}
	}
	return content, nil
}

// checkIsDue refuses the start of an answer unless the program has begun to read the job.
func (in *instance) checkIsDue(data []byte) error {
	s := &in.sending
	unread := in.pipes.unreadJobs()
	if in.job != nil && unread < s.sent {
		in.answer.owed = unread + len(s.unsent)
		return nil
	}
	// The job counts as unread even if the program goes on to read it, since it is being ended for what it did before.
	s.sent = 0
	return fmt.Errorf("the program wrote %s to descriptor 4 when it had no job to answer; give each job one answer, after reading it", excerpt(data))
}

func (in *instance) keep(job *Job, parsed *parser, content []byte) (err error) {
	if in.answer.content == nil {
		if in.answer.content, err = job.Handler.Answer(parsed.status(), parsed.size()); err != nil {
			return err
		}
	}
	_, err = in.answer.content.Write(content)
	return err
}

// complete ends a job that has been answered, unless it has been stopped meanwhile.
func (in *instance) complete(job *Job, status int) {
	in.answer.content = nil
	now := time.Now()
	took := now.Sub(job.handedAt)
	in.output.mu.Lock()
	// All that the program printed before it answered is in the pipes by now.
	in.drainOutput()
	in.output.release(job.Handler)
	in.mu.Lock()
	stopped := in.leaving
	started := job.started
	if !stopped {
		in.job = nil
		in.answered++
		in.sending.unsent = nil
		in.meter.add(took)
	}
	mustMeasure := in.meter.isDue()
	usage := in.meter.estimate(took)
	in.mu.Unlock()
	in.output.mu.Unlock()
	if stopped {
		return
	}
	job.stopClock()
	if mustMeasure {
		total := in.process.Measure()
		in.mu.Lock()
		in.meter.note(total)
		usage = in.meter.estimate(took)
		in.mu.Unlock()
	}
	exit := process.Exit{Code: status, PeakMemory: usage.PeakMemory, CPUTime: usage.CPUTime}
	job.Handler.Done(Outcome{Answered: true, Exit: exit, Started: started})
}

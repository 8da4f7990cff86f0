package resident

import "time"

// An answer does not name its job. So a program that answers twice could have its second answer taken for that of the next job, if
// it reads that job before the worker has seen the answer. To rule that out, the worker sends only the first byte of a job, and the
// rest once the program has read that and has written nothing. This probe costs about 0.1 ms, so it is left out for a program that
// has shown itself to be sound and has just succeeded quickly.
const (
	// probedJobs is how many of a process's first jobs are probed.
	probedJobs = 4
	// quickJob is the time below which a success is not followed by a probe.
	quickJob = 5 * time.Millisecond

	shortestProbePause = 20 * time.Microsecond
	longestProbePause  = 20 * time.Millisecond
	// probeShare keeps the pause to a small part of the time that the program has taken so far.
	probeShare = 16
)

// sending is the state of the job's way to the program.
type sending struct {
	// buffer is kept from one small job to the next.
	buffer []byte
	// unsent is what has yet to be written, and sent counts what has been.
	unsent []byte
	sent   int
	// wary says that the next job is to be probed, and probing that this one is being probed.
	wary, probing bool
	// feeding says that a goroutine is seeing to the rest.
	feeding bool
	ended   bool
}

// hand begins a job. If the process is leaving, the job waits for its successor.
func (in *instance) hand(job *Job) {
	in.job = job
	in.answer.reset()
	s := &in.sending
	s.sent = 0
	if in.leaving || in.hasExited() {
		return
	}
	s.unsent = appendJob(s.buffer[:0], job.Index, job.Item)
	if cap(s.unsent) <= bufferSize {
		s.buffer = s.unsent
	}
	s.probing = s.wary
	in.send()
	if len(s.unsent) > 0 && !s.feeding {
		s.feeding = true
		in.tasks.Go(in.feed)
	}
}

// send writes what may be sent and fits in the pipe.
func (in *instance) send() {
	s := &in.sending
	data := s.unsent
	if s.probing {
		data = data[:1-s.sent]
	}
	if len(data) > 0 && !in.leaving {
		n := in.pipes.jobs.write(data)
		s.sent += n
		s.unsent = s.unsent[n:]
	}
}

// feed sends what could not be sent at once.
func (in *instance) feed() {
	began := time.Now()
	for {
		// The probe has its own wait, since no system says when a pipe has become empty.
		probing := false
		in.pipes.jobs.whenWritable(func() (done bool) {
			in.mu.Lock()
			defer in.mu.Unlock()
			s := &in.sending
			if s.probing && s.sent > 0 && in.pipes.unreadJobs() == 0 && in.pipes.answers.unread() == 0 {
				s.probing = false
			}
			in.send()
			s.feeding = len(s.unsent) > 0 && !in.leaving
			probing = s.feeding && s.probing
			return !s.feeding || probing
		})
		if !probing || !in.pause(min(max(time.Since(began)/probeShare, shortestProbePause), longestProbePause)) {
			return
		}
	}
}

// pause reports false if the process has exited.
func (in *instance) pause(d time.Duration) bool {
	if d < time.Millisecond/4 {
		nap(d)
		return !in.hasExited()
	}
	select {
	case <-time.After(d):
		return true
	case <-in.exited:
		return false
	}
}

// isUnread reports whether the program has read nothing of the job in hand, or only the probe.
func (in *instance) isUnread() bool {
	return in.job == nil || in.sending.sent == 0 || in.sending.probing || in.pipes.unreadJobs() >= in.sending.sent
}

// endJobs tells the program that there is no more work. It does not cut a job short, which the program might take for a whole one.
func (in *instance) endJobs() {
	s := &in.sending
	if in.pipes != nil && !s.ended && len(s.unsent) == 0 && !in.hasExited() {
		s.ended = true
		// Closing waits for the goroutine that feeds, which may be waiting for the lock.
		in.tasks.Go(in.pipes.jobs.close)
	}
}

package resident

// sending is the state of the job's way to the program.
type sending struct {
	// buffer is kept from one small job to the next.
	buffer []byte
	// unsent is what has yet to be written, and sent counts what has been.
	unsent []byte
	sent   int
	// feeding says that a goroutine is seeing to the rest.
	feeding bool
	ended   bool
}

// hand begins a job. If the process is leaving, the job waits for its successor.
func (in *instance) hand(job *Job) {
	in.job = job
	id := in.answered + 1
	in.answer.parser = parser{wanted: id}
	s := &in.sending
	s.sent = 0
	if in.leaving || in.hasExited() {
		return
	}
	s.unsent = appendJob(s.buffer[:0], id, job.Index, job.Item)
	if cap(s.unsent) <= bufferSize {
		s.buffer = s.unsent
	}
	in.send()
	if len(s.unsent) > 0 && !s.feeding {
		s.feeding = true
		in.tasks.Go(in.feed)
	}
}

// send writes what fits in the pipe.
func (in *instance) send() {
	s := &in.sending
	if len(s.unsent) > 0 && !in.leaving {
		n := in.pipes.jobs.write(s.unsent)
		s.sent += n
		s.unsent = s.unsent[n:]
	}
}

// feed sends what could not be sent at once.
func (in *instance) feed() {
	in.pipes.jobs.whenWritable(func() (done bool) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.send()
		s := &in.sending
		s.feeding = len(s.unsent) > 0 && !in.leaving
		return !s.feeding
	})
}

// isUnread reports whether the program has read nothing of the job in hand.
func (in *instance) isUnread() bool {
	return in.job == nil || in.sending.sent == 0 || in.pipes.unreadJobs() >= in.sending.sent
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

package output

import "github.com/muster/muster/messages"

// log is an attempt's output, and how much of it has been printed.
type log struct {
	workflow int64
	step     string
	index    int64
	attempt  uint64
	tag      string
	// size is zero, and unsized is set, while the attempt runs and if its worker was lost.
	size, offset int64
	unsized      bool
	// followed says that the log is polled repeatedly. A server that is down then need not be waited for until later
	// output, or the attempt's size, shows that something is missing.
	followed bool
	// chatty says that the log's last read was too large to be made ahead of its turn.
	chatty bool
	// empty says that there is nothing to read, and carried is the bytes that its caller keeps in memory until its turn.
	empty   bool
	carried int
	// answer is the encoded result of a resident job, which is printed after the log.
	answer []byte
	// largeAnswer says that the result has to be fetched from the file store.
	largeAnswer bool
	// counted says that the log has been counted in the Printer's missing.
	counted bool
	// midLine says, for stdout and then stderr, that the last line printed is unfinished.
	midLine [2]bool
}

// request asks for the rest.
func (l *log) request() *messages.ReadLogRequest {
	return &messages.ReadLogRequest{Workflow: l.workflow, Attempt: l.attempt, Offset: l.offset, Size: l.size, AskAll: l.unsized && !l.followed}
}

// roomAhead returns how many bytes to set aside for reading the rest of the log ahead of its turn, or zero if it should
// not be read ahead.
func (l *log) roomAhead() int {
	rest := l.size - l.offset
	switch {
	case l.empty:
		return 0
	case l.size == 0 && !l.chatty:
		return unsizedAhead
	case l.size == 0 || rest > longestAhead:
		return 0
	}
	return int(max(rest, 1))
}

func (l *log) footprint() int {
	const overhead = 160
	return overhead + len(l.step) + len(l.tag) + l.carried + len(l.answer)
}

// LastAttempt gives nil for a job that was never tried.
func LastAttempt(job *messages.Job) *messages.Attempt {
	if len(job.Attempts) == 0 {
		return nil
	}
	return job.Attempts[len(job.Attempts)-1]
}

// silent reports whether an attempt is known to have written nothing, so that asking would be a waste.
func silent(attempt *messages.Attempt) bool { return !Unsized(attempt) && attempt.GetLogBytes() == 0 }

// Unsized reports whether no worker has said how much an attempt wrote.
func Unsized(attempt *messages.Attempt) bool {
	outcome := attempt.GetOutcome()
	return outcome == messages.Outcome_OUTCOME_RUNNING || outcome == messages.Outcome_OUTCOME_LOST && attempt.LogBytes == 0
}

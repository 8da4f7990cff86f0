package state

import (
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const repeatAfter = time.Minute

// raftLogger quietens raft, which warns of every ordinary election and reports a dead peer several
// times a second.
type raftLogger struct {
	hclog.Logger
	mu     *sync.Mutex
	logged map[string]time.Time
}

func newRaftLogger(logger hclog.Logger) raftLogger {
	return raftLogger{logger, new(sync.Mutex), map[string]time.Time{}}
}

func (l raftLogger) With(args ...any) hclog.Logger {
	l.Logger = l.Logger.With(args...)
	return l
}

func (l raftLogger) Info(message string, args ...any) { l.Debug(message, args...) }
func (l raftLogger) Warn(message string, args ...any) { l.Debug(message, args...) }

func (l raftLogger) Error(message string, args ...any) {
	level := hclog.Debug
	l.mu.Lock()
	if time.Since(l.logged[message]) > repeatAfter {
		level, l.logged[message] = hclog.Warn, time.Now()
	}
	l.mu.Unlock()
	l.Log(level, message, args...)
}

//go:build unix

package executor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/messages"
)

func TestOnlyAnExitThatAShutdownMayHaveCausedWaits(t *testing.T) {
	assert.Zero(t, shutdownGrace(process.Exit{Code: codeTERM, TimedOut: true}, nil, time.Hour, false))
	assert.Zero(t, shutdownGrace(process.Exit{Code: codeTERM}, nil, time.Hour, true))
	assert.Equal(t, signalGrace, shutdownGrace(process.Exit{Code: codeTERM}, nil, 0, false))
	assert.Equal(t, signalGrace, shutdownGrace(process.Exit{HelperSignalled: true}, nil, 0, true))
	assert.Equal(t, time.Millisecond, shutdownGrace(process.Exit{Code: 1}, nil, 10*time.Millisecond, false))
	assert.Equal(t, longestBlindGrace, shutdownGrace(process.Exit{Code: 1}, nil, time.Hour, false))
}

func TestASuccessWaitsInCaseItsShellHasLostAChildToTheShutdown(t *testing.T) {
	assert.Less(t, shutdownGrace(process.Exit{}, nil, 999*time.Millisecond, false), time.Millisecond)
	assert.Equal(t, longestBlindGrace, shutdownGrace(process.Exit{}, nil, time.Hour, false))

	said := []byte("job.sh: line 3: 412 Terminated  ./fit\nall done\n")
	assert.Equal(t, signalGrace, shutdownGrace(process.Exit{}, said, time.Minute, false))
	assert.Equal(t, time.Millisecond, shutdownGrace(process.Exit{}, said, 10*time.Millisecond, false))
}

func TestACommandThatAloneIsTerminatedFails(t *testing.T) {
	t.Parallel()
	result := run(t, shell("kill -TERM $$"))
	assert.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
	assert.Equal(t, "killed by SIGTERM", result.Error)
}

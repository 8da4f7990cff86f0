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
	assert.Zero(t, shutdownGrace(process.Exit{}, time.Hour, false))
	assert.Zero(t, shutdownGrace(process.Exit{Code: codeTERM, TimedOut: true}, time.Hour, false))
	assert.Zero(t, shutdownGrace(process.Exit{Code: codeTERM}, time.Hour, true))
	assert.Equal(t, signalGrace, shutdownGrace(process.Exit{Code: codeTERM}, 0, false))
	assert.Equal(t, signalGrace, shutdownGrace(process.Exit{HelperSignalled: true}, 0, true))
	assert.Equal(t, time.Millisecond, shutdownGrace(process.Exit{Code: 1}, 10*time.Millisecond, false))
	assert.Equal(t, longestFailureGrace, shutdownGrace(process.Exit{Code: 1}, time.Hour, false))
}

func TestACommandThatAloneIsTerminatedFails(t *testing.T) {
	t.Parallel()
	result := run(t, shell("kill -TERM $$"))
	assert.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
	assert.Equal(t, "killed by SIGTERM", result.Error)
}

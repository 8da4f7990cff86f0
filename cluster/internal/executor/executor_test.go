//go:build unix

package executor

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

func TestMain(m *testing.M) {
	process.Main()
	goleak.VerifyTestMain(m)
}

// countingLog signals its first write, and fails every write with err.
type countingLog struct {
	size    int64
	written chan struct{}
	err     error
}

func (l *countingLog) Write(_ bool, data []byte) error {
	if l.size == 0 {
		close(l.written)
	}
	l.size += int64(len(data))
	return l.err
}

func (l *countingLog) Close() int64 { return l.size }

type attempt struct {
	actors.Execution
	log    *countingLog
	result chan *wire.Result
}

func start(t *testing.T, assignment *wire.Assignment, lease time.Time, logErr error) attempt {
	a := attempt{log: &countingLog{written: make(chan struct{}), err: logErr}, result: make(chan *wire.Result, 1)}
	e, err := New(Config{Commands: true, Slots: 1, Logger: hclog.NewNullLogger(), OpenLog: func(*wire.Assignment) Log { return a.log }})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	assignment.KillAfterNanos = int64(time.Minute)
	a.Execution = e.Start(assignment, lease, func(m proto.Message) { a.result <- m.(*wire.Result) })
	return a
}

func shell(script string) *wire.Assignment {
	return &wire.Assignment{Args: []string{"sh", "-c", script}}
}

func run(t *testing.T, assignment *wire.Assignment) *wire.Result {
	return <-start(t, assignment, time.Time{}, nil).result
}

func TestAFailureSaysHowTheCommandEnded(t *testing.T) {
	for _, test := range []struct {
		assignment *wire.Assignment
		code       int32
		words      string
	}{
		{shell("exit 3"), 3, "exit status 3"},
		{shell("kill -KILL $$"), 137, "killed by SIGKILL"},
		{&wire.Assignment{Args: []string{"no-such-program"}}, 127, "no-such-program"},
	} {
		result := run(t, test.assignment)
		assert.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
		assert.Equal(t, test.code, result.GetExitCode())
		assert.Contains(t, result.Error, test.words)
		assert.False(t, result.Permanent)
	}
}

func TestOnlyAFailureKeepsTheEndOfItsStderr(t *testing.T) {
	const noise = "yes é | head -n 5000 >&2; printf end >&2; "
	failed := run(t, shell(noise+"exit 1"))
	assert.Equal(t, strings.Repeat("é\n", (messages.MaxStderrTail-3)/3)+"end", strings.TrimPrefix(failed.StderrTail, "\n"))
	assert.EqualValues(t, 15_003, failed.LogBytes)
	assert.Empty(t, run(t, shell(noise+"exit 0")).StderrTail)
}

func TestAStoppedCommandHasTheFirstOutcomeGivenHoweverItExits(t *testing.T) {
	a := start(t, shell("trap 'exit 0' TERM; echo up; while :; do sleep 0.05; done"), time.Time{}, nil)
	<-a.log.written
	a.Stop(messages.Outcome_OUTCOME_TIMED_OUT, "too slow")
	a.Stop(messages.Outcome_OUTCOME_CANCELLED, "too late")
	result := <-a.result
	assert.Equal(t, messages.Outcome_OUTCOME_TIMED_OUT, result.Outcome)
	assert.Equal(t, "too slow", result.Error)
	assert.Zero(t, result.GetExitCode())
}

func TestAnAttemptWhoseLeaseEndsIsLost(t *testing.T) {
	a := start(t, shell("echo up; exec sleep 1000"), time.Now().Add(time.Hour), nil)
	<-a.log.written
	a.Renew(time.Now())
	assert.Equal(t, messages.Outcome_OUTCOME_LOST, (<-a.result).Outcome)
}

func TestALogThatCannotBeWrittenFailsTheAttempt(t *testing.T) {
	result := <-start(t, shell("echo up; exec sleep 1000"), time.Time{}, errors.New("the disk is full")).result
	assert.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
	assert.Equal(t, "its output could not be stored: the disk is full", result.Error)
}

func TestInputAndCapturedOutputAreValues(t *testing.T) {
	assignment := shell("cat; echo aside >&2")
	var err error
	assignment.Input, err = wire.PackValue(wire.ValueBytes, []byte(strings.Repeat("\xff\x00", 4096)), messages.MaxPackedValue)
	require.NoError(t, err)
	assignment.Capture = true
	assert.Equal(t, assignment.Input, run(t, assignment).Value)
}

func TestCapturingTooMuchFailsForGoodAndNamesTheLimit(t *testing.T) {
	for script, limit := range map[string]string{"cat /dev/zero": "64 MiB", "head -c 5000000 /dev/urandom": "4 MiB"} {
		assignment := shell(script)
		assignment.Capture = true
		result := run(t, assignment)
		assert.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
		assert.Contains(t, result.Error, "limit of "+limit)
		assert.True(t, result.Permanent)
		assert.Empty(t, result.Value)
	}
}

func TestOnlyAFileThatIsThereCancels(t *testing.T) {
	e, err := New(Config{})
	require.NoError(t, err)
	check := func(file string) *wire.Verdict {
		verdict := make(chan *wire.Verdict)
		e.Check(&wire.Check{Workflow: 7, File: file}, func(v *wire.Verdict) { verdict <- v })
		return <-verdict
	}
	dir := t.TempDir()
	assert.True(t, check(dir).Cancel)
	assert.True(t, proto.Equal(&wire.Verdict{Workflow: 7}, check(dir+"/absent")))
	failed := check("\x00")
	assert.False(t, failed.Cancel)
	assert.NotEmpty(t, failed.Error)
}

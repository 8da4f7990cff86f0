//go:build unix

package executor

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/process"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// textLog holds both streams of a job, or the worker's warnings.
type textLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *textLog) Write(_ bool, data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Write(data)
	return nil
}

func (l *textLog) Close() int64 { return int64(len(l.String())) }

func (l *textLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

type logWriter struct{ *textLog }

func (w logWriter) Write(data []byte) (int, error) { return len(data), w.textLog.Write(true, data) }

// slot hands one job after another to one resident shell script.
type slot struct {
	testing.TB
	*Executor
	template *wire.Assignment
	log      *textLog
	warnings textLog
	results  chan *wire.Result
}

func newSlot(t testing.TB, script string) *slot {
	s := &slot{TB: t, template: shell(script), results: make(chan *wire.Result, 1)}
	s.template.Program = []byte("p")
	s.template.Cwd = t.TempDir()
	s.template.KillAfterNanos = int64(time.Minute)
	logger := hclog.New(&hclog.LoggerOptions{Output: logWriter{&s.warnings}})
	var err error
	s.Executor, err = New(Config{Commands: true, Alone: true, Slots: 1, Logger: logger, OpenLog: func(*wire.Assignment) Log { return s.log }})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// loop runs each item as shell code.
const loop = `while read -r id _ <&3 && IFS= read -r item <&3; do eval "$item"; done`

const answerWithPID = `printf '%s 0 %s\n%s' $id ${#pid} $pid >&4`

func newShellSlot(t testing.TB) *slot { return newSlot(t, "pid=$$; "+loop) }

func (s *slot) hand(item string) actors.Execution {
	s.log = &textLog{}
	s.template.Input = append([]byte{byte(wire.ValueBytes)}, item...)
	return s.Start(s.template, time.Time{}, func(m proto.Message) { s.results <- m.(*wire.Result) })
}

func (s *slot) do(item string) *wire.Result {
	s.hand(item)
	return <-s.results
}

func (s *slot) answer(item string) string {
	result := s.do(item)
	require.Equal(s, messages.Outcome_OUTCOME_SUCCEEDED, result.Outcome, result.Error)
	_, value, err := wire.UnpackValue(result.Value)
	require.NoError(s, err)
	return string(value)
}

func (s *slot) awaitFile(name string) {
	exists := func() bool {
		_, err := os.Stat(filepath.Join(s.template.Cwd, name))
		return err == nil
	}
	require.Eventually(s, exists, time.Minute, time.Millisecond)
}

func (s *slot) end() {
	ended := make(chan struct{})
	s.EndProgram(s.template.ProgramNumber, func() { close(ended) })
	<-ended
}

func isAlive(pid string) bool {
	number, _ := strconv.Atoi(strings.TrimSpace(pid))
	return syscall.Kill(number, 0) == nil
}

func TestOneProcessServesEveryJobAndEachHasItsOwnLog(t *testing.T) {
	s := newSlot(t, "echo loading; pid=$$; "+loop)
	assert.True(t, s.do("echo $id 0 >&4").StartedProgram)
	assert.Equal(t, "loading\n", s.log.String())
	pid := s.answer(answerWithPID)
	for i := range 300 {
		require.Equal(t, pid, s.answer(fmt.Sprintf("printf %d; printf %d >&2; %s", i, i, answerWithPID)))
		require.Equal(t, fmt.Sprintf("%d%d", i, i), s.log.String())
	}
	failed := s.do(`echo oh >&2; printf '%s 3 5\nwhy\0x' $id >&4`)
	assert.Equal(t, []any{int32(3), "why", "oh\n", false}, []any{failed.GetExitCode(), failed.Error, failed.StderrTail, failed.StartedProgram})
	assert.Equal(t, "why\x00x", string(failed.Value[1:]))
	assert.Equal(t, pid, s.answer(answerWithPID))
	s.end()
	assert.False(t, isAlive(pid))
	assert.Empty(t, s.warnings.String())
}

func TestWhatIsPrintedWithoutAJobNeitherBlocksNorIsLost(t *testing.T) {
	s := newShellSlot(t)
	s.answer("mkfifo go; echo $id 0 >&4; read _ <go; head -c 300000 /dev/zero; echo later; : >printed")
	require.NoError(t, os.WriteFile(filepath.Join(s.template.Cwd, "go"), nil, 0))
	s.awaitFile("printed")
	s.answer("trap 'echo bye' EXIT; echo $id 0 >&4")
	assert.Contains(t, s.log.String(), "that the program printed while it had no job")
	assert.True(t, strings.HasSuffix(s.log.String(), "later\n"))
	s.end()
	assert.Contains(t, s.warnings.String(), `printed this after its last job: "bye"`)
}

func TestLargeItemsAndAnswersPassAtOnceWithoutDeadlock(t *testing.T) {
	s := newSlot(t, `while read -r id size _ <&3; do echo $id 0 $size >&4; dd bs=4096 count=$((size/4096)) iflag=fullblock <&3 >&4 2>/dev/null; read _ <&3; done`)
	for _, size := range []int{1 << 20, 4096, 64 << 10, 1 << 20} {
		item := make([]byte, size)
		_, _ = rand.Read(item)
		require.True(t, string(item) == s.answer(string(item)), size)
	}
}

func TestAWrongAnswerFailsItsOwnJobAndNoOther(t *testing.T) {
	s := newShellSlot(t)
	for item, words := range map[string]string{
		`printf done >&4`:                   `wrote "done" to descriptor 4, where a line`,
		`printf '%s 0\n' $id $id >&4`:       "after its answer",
		`printf '%s 0 1\né' $id >&4`:        "SIZE counts bytes",
		`echo $id 0 99999999999 >&4`:        "over the limit for a value",
		`printf '%s 0 9\nab' $id >&4; exit`: "ended without answering on descriptor 4 (exit status 0)",
		`echo 0 >&4`:                        "with the first word of the job's line as ID",
		`kill -KILL $$`:                     "ended without answering on descriptor 4 (killed by SIGKILL)",
	} {
		pid := s.answer(answerWithPID)
		result := s.do(item)
		assert.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome, item)
		assert.Contains(t, result.Error, words)
		assert.Zero(t, result.Obstacle, item)
		assert.False(t, isAlive(pid), item)
	}
}

func TestASecondAnswerIsNotCreditedToTheNextJob(t *testing.T) {
	s := newShellSlot(t)
	for range 20 {
		s.answer("earlier=$id; echo $id 0 >&4")
	}
	// The second answer comes only when the next job has been read whole, so nothing but its id gives it away.
	result := s.do(`printf '%s 0 5\nwrong' $earlier >&4`)
	assert.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
	assert.Contains(t, result.Error, `wrote "j20 0 5" to descriptor 4 for an earlier job`)
	assert.Empty(t, result.Value)
	assert.Equal(t, "right", s.answer(`printf '%s 0 5\nright' $id >&4`))
}

func TestASecondAnswerCostsAJobThatIsUnreadNothing(t *testing.T) {
	s := newShellSlot(t)
	s.answer("mkfifo go; echo $id 0 >&4; read _ <go; echo $id 1 >&4; sleep 600")
	s.hand(`printf '%s 0 5\nright' $id >&4`)
	require.NoError(t, os.WriteFile(filepath.Join(s.template.Cwd, "go"), nil, 0))
	result := <-s.results
	assert.Equal(t, messages.Outcome_OUTCOME_SUCCEEDED, result.Outcome, result.Error)
	assert.True(t, result.StartedProgram)
	assert.Contains(t, s.warnings.String(), "the result of its last job may be wrong")
}

func TestAProgramThatExitsBetweenJobsCostsNoJobAnything(t *testing.T) {
	s := newShellSlot(t)
	for i := range 30 {
		s.answer("echo $id 0 >&4" + strings.Repeat("; exit 0", i%6/5))
	}
	s.answer("echo $id 0 >&4; exit 7")
	assert.True(t, s.do("echo $id 0 >&4").StartedProgram)
}

func TestAProgramThatNeverReadsItsJobCannotStart(t *testing.T) {
	for script, words := range map[string]string{
		"echo no model >&2; exit 1":                   "ended before reading a job (exit status 1)",
		"echo no model >&2; cat":                      "descriptor 3, not from stdin",
		"echo no model >&2; echo j1 0 >&4; sleep 600": "when it had no job to answer",
	} {
		result := newSlot(t, script).do("echo $id 0 >&4")
		assert.Equal(t, wire.Result_OBSTACLE_PROGRAM, result.Obstacle, script)
		assert.Contains(t, result.Error, words)
		assert.Equal(t, "no model\n", result.StderrTail)
	}
	s := newSlot(t, "")
	s.template.Args = []string{"no-such-program"}
	assert.Equal(t, wire.Result_OBSTACLE_PROGRAM, s.do("").Obstacle)
}

func TestStoppingAJobEndsItsWholeProgram(t *testing.T) {
	s := newShellSlot(t)
	earlier := s.hand("echo $id 0 >&4")
	<-s.results
	earlier.Stop(messages.Outcome_OUTCOME_CANCELLED, "too late")
	assert.False(t, s.do("echo $id 0 >&4").StartedProgram)

	// The trap comes after the fork, or the child could still have it when TERM arrives, and so survive that.
	job := s.hand("sleep 600 & echo $!; trap 'echo $id 0 >&4' TERM; : >ready; wait")
	s.awaitFile("ready")
	job.Stop(messages.Outcome_OUTCOME_CANCELLED, "enough")
	assert.Equal(t, messages.Outcome_OUTCOME_CANCELLED, (<-s.results).Outcome)
	assert.False(t, isAlive(s.log.String()))

	assert.True(t, s.do("echo $id 0 >&4").StartedProgram)
	s.template.TimeoutNanos = int64(20 * time.Millisecond)
	assert.Equal(t, messages.Outcome_OUTCOME_TIMED_OUT, s.do("sleep 600").Outcome)
	s.template.Args = []string{"sleep", "600"}
	assert.Contains(t, s.do("").Error, "before the program had read its job from descriptor 3")
}

func TestASuspendedJobDoesNotTimeOut(t *testing.T) {
	const timeout = 300 * time.Millisecond
	s := newShellSlot(t)
	s.answer("echo $id 0 >&4")
	s.template.TimeoutNanos = int64(timeout)
	resume := s.Suspend()
	job := s.hand("mkfifo go; : >ready; read _ <go; echo $id 0 >&4").(*command)
	require.Eventually(t, func() bool { return job.Suspended() > timeout+timeout/4 }, time.Minute, time.Millisecond)
	resume()
	s.awaitFile("ready")
	require.NoError(t, os.WriteFile(filepath.Join(s.template.Cwd, "go"), nil, 0))
	assert.Equal(t, messages.Outcome_OUTCOME_SUCCEEDED, (<-s.results).Outcome)
}

func TestAResidentJobIsMeasuredAndHeldToItsMemoryLimit(t *testing.T) {
	if !process.CanLimitMemory() {
		t.Skip("this system cannot measure a running process")
	}
	s := newShellSlot(t)
	s.template.MemoryLimit = 30 << 20
	result := s.do(`model=$(head -c 3000000 /dev/zero | tr '\0' x); echo $id 0 >&4`)
	assert.Greater(t, result.PeakMemory, int64(3_000_000))
	assert.Equal(t, messages.Outcome_OUTCOME_OUT_OF_MEMORY, s.do("dd if=/dev/zero bs=60M count=1 | sleep 600").Outcome)
	s.answer("echo $id 0 >&4")
}

// BenchmarkAResidentJob reports the worker's own CPU time for a job.
func BenchmarkAResidentJob(b *testing.B) {
	s := newSlot(b, `while read -r id _ <&3 && read -r _ <&3; do echo $id 0 >&4; done`)
	s.do("1")
	var before, after syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	for b.Loop() {
		s.do("1")
	}
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	used := after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()
	b.ReportMetric(float64(used)/float64(b.N), "cpu-ns/op")
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/client"
	"github.com/muster/muster/cluster/internal/codec"
	"github.com/muster/muster/cluster/internal/executor"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Why a function's context has ended, to test for with errors.Is(context.Cause(ctx), ...). The cause's
// own text gives the reason. What the function returns after that is not used. The one exception is the success
// of a function that was handed back and cannot have noticed: it never asked for Done, and Err never told it.
var (
	// ErrCancelled means that its workflow was cancelled, or its gang is stopping.
	ErrCancelled error = actors.Interruption{Outcome: messages.Outcome_OUTCOME_CANCELLED, Reason: "cancelled"}
	// ErrTimedOut means that it ran past its [Timeout].
	ErrTimedOut error = actors.Interruption{Outcome: messages.Outcome_OUTCOME_TIMED_OUT, Reason: "timed out"}
	// ErrHandedBack means that its worker is shutting down. The job will run again, at no charge.
	ErrHandedBack error = actors.Interruption{Outcome: messages.Outcome_OUTCOME_HANDED_BACK, Reason: "handed back"}
	// ErrLost means that the leader gave the attempt up while its worker was cut off.
	ErrLost error = actors.Interruption{Outcome: messages.Outcome_OUTCOME_LOST, Reason: "lost"}
)

var errNoAttempt = errors.New("the context is not that of a running function")

// attempt is a running function, as its context carries it.
type attempt struct {
	*wire.Assignment
	post   actors.Post
	once   sync.Once
	logger hclog.Logger
	// submitted counts its children that have no key.
	submitted client.Occurrences
}

type attemptKey struct{}

func attemptOf(ctx context.Context) *attempt {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

func hostOf(ctx context.Context) actors.Host {
	if host := actors.HostOf(ctx); host != nil {
		return host
	}
	return executor.Host{}
}

// routine turns the errors and panics of a body into results.
func routine(name string, b body) actors.Routine {
	return actors.Routine{Name: name, Run: func(ctx context.Context, assignment *wire.Assignment, post actors.Post) (result *wire.Result) {
		result = &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED}
		defer func() {
			if reason := recover(); reason != nil {
				result.Error = clip(fmt.Sprint("panic: ", reason), messages.MaxReason)
				story := fmt.Sprintf("%s\n\n%s", result.Error, debug.Stack())
				// The innermost frames come first, and say the most.
				result.StderrTail = clip(story, messages.MaxStderrTail)
				_, _ = post.Write([]byte(story))
			}
		}()
		a := &attempt{Assignment: assignment, post: post}
		value, err := b.call(context.WithValue(ctx, attemptKey{}, a), a)
		if err != nil {
			_, result.Permanent = errors.AsType[permanent](err)
			result.Error = clip(err.Error(), messages.MaxReason)
			noteDelay(result, err, assignment.Membership != nil)
			return result
		}
		result.Outcome, result.Value = messages.Outcome_OUTCOME_SUCCEEDED, value
		return result
	}}
}

func clip(text string, limit int) string { return text[:min(len(text), limit)] }

// AttemptInfo is which try at which job a function is making.
type AttemptInfo struct {
	Workflow int64
	Step     string
	// Index is the job's place in its step, and Number the attempt's place among the job's. Both start at 1.
	Index  int64
	Number int
	// Key is the same for every attempt of this job and for no other job: give it to a service that
	// must not act twice.
	Key string
	// GPUs holds the ids of the GPUs that the job was given.
	GPUs []string
	// DueAt is the due time, in UTC, for which a schedule made the workflow. For any other workflow it is zero.
	DueAt time.Time
	// Meta is a copy of what the workflow was given with [Meta].
	Meta map[string]string
}

// Attempt describes the attempt that ctx belongs to. Outside a function it gives the zero value.
func Attempt(ctx context.Context) AttemptInfo {
	a := attemptOf(ctx)
	if a == nil {
		return AttemptInfo{}
	}
	key := a.Key
	if key == "" {
		key = fmt.Sprint(a.Workflow)
	}
	return AttemptInfo{
		Workflow: a.Workflow, Step: a.Step, Index: a.Index, Number: int(a.Number),
		Key: fmt.Sprintf("%s/%s/%d", key, a.Step, a.Index), GPUs: append([]string(nil), a.Resources.GetGpuIds()...),
		DueAt: a.due(), Meta: maps.Clone(a.Meta),
	}
}

// FunctionName gives the name of the running function, as [Func] or [Iterate] was given it. Outside a function it is empty.
func FunctionName(ctx context.Context) string {
	if a := attemptOf(ctx); a != nil {
		return a.Function
	}
	return ""
}

func (a *attempt) due() time.Time {
	if a.DueUnixSeconds == 0 {
		return time.Time{}
	}
	return time.Unix(a.DueUnixSeconds, 0).UTC()
}

// Log gives a logger that writes to the job's log, which "muster logs" prints. Outside a function it is silent.
func Log(ctx context.Context) hclog.Logger {
	a := attemptOf(ctx)
	if a == nil {
		return hclog.NewNullLogger()
	}
	a.once.Do(func() {
		a.logger = hclog.New(&hclog.LoggerOptions{Output: a.post, Level: hclog.Debug, TimeFn: hostOf(ctx).Now})
	})
	return a.logger
}

// Checkpoint keeps a value for the job's next attempt, in place of the last one, and returns when it
// is committed. While the worker is cut off, it waits.
func Checkpoint[T any](ctx context.Context, value T) error {
	a := attemptOf(ctx)
	if a == nil {
		return errNoAttempt
	}
	if a.Membership != nil {
		return Permanent(errors.New("an iteration's checkpoint is its model, and is taken for it"))
	}
	encoded, err := codec.Encode(value)
	if err != nil {
		return Permanent(fmt.Errorf("the checkpoint: %w", err))
	}
	return a.post.Save(ctx, encoded)
}

// Restore gives the last checkpoint of the job's earlier attempts, and reports whether there is one.
func Restore[T any](ctx context.Context) (value T, found bool, err error) {
	a := attemptOf(ctx)
	if a == nil || len(a.Checkpoint) == 0 {
		return value, false, nil
	}
	value, err = codec.Decode[T](a.Checkpoint)
	return value, err == nil, err
}

// Sleep waits for d, or returns the context's cause if that ends first. In the testkit it waits in virtual time.
func Sleep(ctx context.Context, d time.Duration) error { return hostOf(ctx).Sleep(ctx, d) }

// Permanent marks an error that trying again cannot mend, so that the job fails without its retries.
// It gives nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

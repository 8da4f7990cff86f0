package executor

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// maxUnreadMail is more mail than a master gets in one map-reduce round. Any beyond it is dropped, and is asked
// for again.
const maxUnreadMail = 2 * messages.MaxGang

// function is a running attempt at a Go function, and its [actors.Post].
type function struct {
	assignment *wire.Assignment
	report     func(proto.Message)
	config     *Config
	ctx        consultedContext
	cancel     context.CancelCauseFunc
	mail       chan *wire.Mail // nil outside a gang
	wire.ProgressCell

	logMu sync.Mutex
	log   Log // nil until it is written to
	ended bool

	mu           sync.Mutex
	asked, saved uint64
	// savedMore closes when saved grows.
	savedMore chan struct{}
	parking
}

func (e *Executor) startFunction(routine actors.Routine, a *wire.Assignment, report func(proto.Message)) *function {
	ctx, cancel := context.WithCancelCause(context.Background())
	f := &function{assignment: a, report: report, config: &e.config, cancel: cancel}
	f.ctx.Context = ctx
	if a.Membership != nil {
		f.mail = make(chan *wire.Mail, maxUnreadMail)
	}
	e.goroutines.Go(func() {
		var result *wire.Result
		defer func() { f.finish(ctx, result) }()
		result = routine.Run(&f.ctx, a, f)
	})
	return f
}

// finish reports the function's result, which is nil if it did not return. If the function was stopped, the reason for that
// replaces what it returned, unless that survives.
func (f *function) finish(ctx context.Context, result *wire.Result) {
	if stop, stopped := context.Cause(ctx).(actors.Interruption); stopped && !f.survives(stop, result) {
		result = &wire.Result{Outcome: stop.Outcome, Error: stop.Reason}
	} else if result == nil {
		result = &wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: "the function called runtime.Goexit"}
	}
	f.cancel(nil)
	f.logMu.Lock()
	f.ended = true
	if f.log != nil {
		result.LogBytes = f.log.Close()
	}
	f.logMu.Unlock()
	f.report(result)
}

// survives reports whether a result is used though the function was told to stop. A function that sees its context end may
// return nil with half of its work done. One that cannot have seen it did what it would have done anyway, so its success
// is kept if all that the stop was for is to run it again.
func (f *function) survives(stop actors.Interruption, result *wire.Result) bool {
	handedBack := stop.Outcome == messages.Outcome_OUTCOME_HANDED_BACK
	succeeded := result.GetOutcome() == messages.Outcome_OUTCOME_SUCCEEDED
	return handedBack && succeeded && f.assignment.Membership == nil && !f.ctx.consulted.Load()
}

func (f *function) Stop(outcome messages.Outcome, reason string) {
	f.cancel(actors.Interruption{Outcome: outcome, Reason: reason})
}

func (*function) Renew(time.Time) {}

// Write adds to the attempt's log. It drops what a leftover goroutine writes after the function has returned.
func (f *function) Write(data []byte) (int, error) {
	f.logMu.Lock()
	defer f.logMu.Unlock()
	if f.ended {
		return len(data), nil
	}
	if f.log == nil {
		f.log = f.config.OpenLog(f.assignment)
	}
	return len(data), f.log.Write(true, data)
}

func (f *function) Save(ctx context.Context, value []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked++
	sequence := f.asked
	f.report(&wire.Checkpoint{Sequence: sequence, Value: value})
	for f.saved < sequence {
		if f.savedMore == nil {
			f.savedMore = make(chan struct{})
		}
		more := f.savedMore
		f.mu.Unlock()
		err := Host{}.Await(ctx, more)
		f.mu.Lock()
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *function) Saved(sequence uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saved = max(f.saved, sequence)
	if f.savedMore != nil {
		close(f.savedMore)
		f.savedMore = nil
	}
}

// DoForJob implements [actors.Delegate].
func (f *function) DoForJob(ctx context.Context, request proto.Message, receive func(proto.Message) error) error {
	return f.config.Cluster(ctx, f.assignment, request, receive)
}

func (f *function) Send(mail *wire.Mail) { f.report(mail) }

func (f *function) Deliver(mail *wire.Mail) {
	select {
	case f.mail <- mail:
	default:
	}
}

func (f *function) Receive(ctx context.Context, patience time.Duration) (*wire.Mail, error) {
	select {
	case mail := <-f.mail:
		return mail, nil
	case <-time.After(patience):
		return nil, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// FreePort implements [actors.Executor]. Listening on loopback is enough, because a port that is taken on all
// interfaces is taken there too.
func (*Executor) FreePort() int {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().(*net.TCPAddr).Port
}

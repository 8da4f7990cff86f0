package actors

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Routine is Go code that an [Executor] can run: a function, which has Run, or a detector, which
// has Check. Neither panics.
type Routine struct {
	Name  string
	Run   func(ctx context.Context, assignment *wire.Assignment, post Post) *wire.Result
	Check func(ctx context.Context, check *wire.Check) *wire.Verdict
}

// Library is the routines of one worker, by name.
type Library map[string]Routine

// Add adds a routine to the library. It returns an error if the name is invalid or already taken.
func (l Library) Add(routine Routine) error {
	if routine.Name == "" {
		return errors.New("a function or detector has no name")
	}
	if err := plan.CheckName(routine.Name); err != nil {
		return fmt.Errorf("the name of the function %.40q %w", routine.Name, err)
	}
	if _, taken := l[routine.Name]; taken {
		return fmt.Errorf("two functions or detectors are named %q; each needs its own name", routine.Name)
	}
	l[routine.Name] = routine
	return nil
}

// Names lists the functions and the detectors.
func (l Library) Names() (functions, detectors []string) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		if l[name].Run != nil {
			functions = append(functions, name)
		} else {
			detectors = append(detectors, name)
		}
	}
	return functions, detectors
}

// Host provides time, randomness and concurrency, real or simulated, to the Go code that Muster runs. It is
// carried in the context. A method that waits returns the context's cause if the context ends first.
type Host interface {
	Now() time.Time
	Sleep(ctx context.Context, d time.Duration) error
	// Await returns when done is closed.
	Await(ctx context.Context, done <-chan struct{}) error
	// Go runs f in the background.
	Go(f func())
	// NewKey makes an idempotency key that nobody has used.
	NewKey() string
}

// Post is how a running function communicates with the cluster.
type Post interface {
	// Write adds to the attempt's log.
	io.Writer
	// Save returns once an encoded checkpoint of the attempt is committed.
	Save(ctx context.Context, value []byte) error
	// Send passes mail to the attempt's gang.
	Send(mail *wire.Mail)
	// Receive gives the attempt's next mail, or nil if none came within patience.
	Receive(ctx context.Context, patience time.Duration) (*wire.Mail, error)
}

// Parker is a [Post] whose function can give up its cores, its slot and its limits while it waits for other jobs. Each
// Park is followed by one Resume. Several goroutines may wait at once, and the function is parked until the last has resumed.
//
// Its executor reports a [*wire.Parking] for each call. That of a Resume wants room, and has a number that counts those
// calls. The Worker answers by calling Resumed(number uint64) on the [Execution], which lets those up to that number return.
type Parker interface {
	// Park says that a wait begins. It does not block, and a wait that ends at once gives up nothing.
	Park()
	// Resume says that the wait is over, however it ended, and blocks until the function has its room again. If the attempt is
	// stopped or ends first, it returns the cause at once.
	Resume() error
}

// Delegate is a [Post] that can make requests of the API on behalf of its function.
type Delegate interface {
	// DoForJob is as [messages.Client.Do]. It sends each try as a [*wire.ForJobRequest] that names the attempt.
	DoForJob(ctx context.Context, request proto.Message, receive func(proto.Message) error) error
}

type hostKey struct{}

// WithHost gives a context that carries host.
func WithHost(ctx context.Context, host Host) context.Context {
	return context.WithValue(ctx, hostKey{}, host)
}

// HostOf gives the host that ctx carries, or nil.
func HostOf(ctx context.Context) Host {
	host, _ := ctx.Value(hostKey{}).(Host)
	return host
}

// Interruption is the cause with which a function's context is cancelled when the function is stopped.
type Interruption struct {
	Outcome messages.Outcome
	Reason  string
}

func (i Interruption) Error() string { return i.Reason }

// Is matches an interruption with the same outcome, whatever its reason.
func (i Interruption) Is(target error) bool {
	other, is := target.(Interruption)
	return is && other.Outcome == i.Outcome
}

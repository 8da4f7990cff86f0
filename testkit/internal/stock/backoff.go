package stock

import (
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// backoffNoise bounds what Proto.Actor adds to each backoff at random.
const backoffNoise = 500 * time.Nanosecond

var backoffType = reflect.TypeOf(actor.NewExponentialBackoffStrategy(0, 0))

// SeedBackoff gives options that replace a stock backoff strategy in props by one whose noise comes from random. The
// stock one takes it from the global source, so the restart would come at another nanosecond in each run.
func SeedBackoff(props *actor.Props, random *rand.Rand) []actor.PropsOption {
	var options []actor.PropsOption
	if strategy := backoffIn(props, "supervisionStrategy", random); strategy != nil {
		options = append(options, actor.WithSupervisor(strategy))
	}
	if strategy := backoffIn(props, "guardianStrategy", random); strategy != nil {
		options = append(options, actor.WithGuardian(strategy))
	}
	return options
}

func backoffIn(props *actor.Props, name string, random *rand.Rand) *backoff {
	strategy := field(reflect.ValueOf(props), name).Elem()
	if !strategy.IsValid() || strategy.Type() != backoffType {
		return nil
	}
	return &backoff{
		window: time.Duration(field(strategy, "backoffWindow").Int()),
		step:   time.Duration(field(strategy, "initialBackoff").Int()),
		random: random,
	}
}

// field reads a field, exported or not, of the struct that pointer points to.
func field(pointer reflect.Value, name string) reflect.Value { return pointer.Elem().FieldByName(name) }

// backoff waits one step for each failure since the last window that had none. So does the stock strategy, despite its name.
type backoff struct {
	window, step time.Duration
	random       *rand.Rand
}

func (b *backoff) HandleFailure(system *actor.ActorSystem, supervisor actor.Supervisor, child *actor.PID, failures *actor.RestartStatistics, reason, _ any) {
	if failures.NumberOfFailures(b.window) == 0 {
		failures.Reset()
	}
	failures.Fail()
	noise := time.Duration(b.random.Int64N(int64(backoffNoise)))
	time.AfterFunc(b.step*time.Duration(failures.FailureCount())+noise, func() {
		system.EventStream.Publish(&actor.SupervisorEvent{Child: child, Reason: reason, Directive: actor.RestartDirective})
		supervisor.RestartChildren(child)
	})
}

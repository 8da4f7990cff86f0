package executor

import (
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// LookupEnv reads the environment that commands inherit, which has no tokens.
func (*Executor) LookupEnv(name string) (string, bool) {
	value, isSet := os.LookupEnv(name)
	if !isSet || len(withoutTokens([]string{name + "=" + value})) == 0 {
		return "", false
	}
	return value, true
}

// failForEnvironment reports that a command's environment could not be built. The failure is not permanent, because
// another worker may have the variable that this one lacks.
func failForEnvironment(a *wire.Assignment, report func(proto.Message)) ended {
	report(&wire.Result{Outcome: messages.Outcome_OUTCOME_FAILED, Error: a.GetEnvError(), Obstacle: wire.Result_OBSTACLE_ENVIRONMENT})
	return ended{}
}

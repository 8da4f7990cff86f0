package environment

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// complete completes an assignment in slot 4 of a worker with these variables, and checks that it is left as it was.
func complete(t *testing.T, a *wire.Assignment, own map[string]string) *wire.Assignment {
	before := proto.CloneOf(a)
	completed := Complete(a, 4, func(name string) (string, bool) {
		value, isSet := own[name]
		return value, isSet
	})
	assert.True(t, proto.Equal(before, a), "the leader's assignment was changed to %v", a)
	return completed
}

func TestTheWorkerAddsTheSlotAndTheCoresUnlessTheStepSetsThem(t *testing.T) {
	a := &wire.Assignment{Resources: &messages.Resources{MilliCpus: 2500}, Env: append(make([]string, 0, 8), "A=1")}
	assert.Equal(t, map[string]string{"A": "1", "MUSTER_SLOT": "4", "MUSTER_CPUS": "2"}, valuesOf(t, complete(t, a, nil)))

	a = &wire.Assignment{Env: []string{"MUSTER_SLOT=mine"}}
	assert.Equal(t, map[string]string{"MUSTER_SLOT": "mine", "MUSTER_CPUS": "1"}, valuesOf(t, complete(t, a, nil)))
}

func TestASuggestedValueGivesWayToTheWorkersOwn(t *testing.T) {
	a := &wire.Assignment{Env: []string{"A=1", "B=1", "C=1"}, WorkerOverrides: []string{"A", "B"}}
	values := valuesOf(t, complete(t, a, map[string]string{"A": "", "C": "2"}))
	assert.NotContains(t, values, "A", "the command inherits it")
	assert.Subset(t, values, map[string]string{"B": "1", "C": "1"})
}

func TestAValueIsExpandedFromWhatCameBeforeItAndThenFromTheWorker(t *testing.T) {
	a := &wire.Assignment{
		Cwd: "/project", Env: []string{"A=step"},
		ExpandedEnv: []string{"PATH=$PWD/bin:$PATH", "B=$A-$MUSTER_SLOT-$PATH", "MUSTER_CPUS=${MUSTER_CPUS}0"},
	}
	assert.Equal(t, map[string]string{
		"A": "step", "PATH": "/project/bin:/bin", "B": "step-4-/project/bin:/bin", "MUSTER_SLOT": "4", "MUSTER_CPUS": "10",
	}, valuesOf(t, complete(t, a, map[string]string{"A": "worker", "PATH": "/bin", "PWD": "/elsewhere"})))
}

func TestAValueThatCannotBeExpandedKeepsTheCommandFromStarting(t *testing.T) {
	a := &wire.Assignment{ExpandedEnv: []string{"OUT=$SCRATCH/out"}}
	assert.Regexp(t, "cannot set OUT: .*SCRATCH", complete(t, a, nil).EnvError)

	a = &wire.Assignment{ExpandedEnv: []string{"A=$BIG", "B=$BIG"}}
	big := strings.Repeat("x", messages.MaxCommand*2/3)
	assert.Contains(t, complete(t, a, map[string]string{"BIG": big}).EnvError, "cannot set B", "the limit is for all values together")
}

func TestACommandGetsTheLowestSlotNumberThatIsFree(t *testing.T) {
	var numbers SlotNumbers
	assert.Equal(t, []int{1, 2, 3}, []int{numbers.Take(), numbers.Take(), numbers.Take()})
	numbers.Release(0)
	numbers.Release(3)
	numbers.Release(1)
	assert.Equal(t, []int{1, 3, 4}, []int{numbers.Take(), numbers.Take(), numbers.Take()})
}

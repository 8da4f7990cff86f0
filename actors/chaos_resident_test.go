package actors_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// addRandomResidents makes most of the steps resident that can be.
func addRandomResidents(r *rand.Rand, w *messages.Workflow) {
	for _, step := range w.Steps {
		hasTwoInputs := step.Each != nil && len(step.Gather)+len(step.GatherAny) > 0
		hasPlaceholder := strings.Contains(strings.Join(step.Run, " ")+step.Bash+step.Shell, "{")
		if step.Gang != nil || step.Exclusive || hasTwoInputs || hasPlaceholder || r.IntN(4) == 0 {
			continue
		}
		step.Resident = true
		step.ResidentGroup = []string{"", "", "shared"}[r.IntN(3)]
	}
}

// behaveAsResident turns what a command would do into what a program does with a job.
func behaveAsResident(r *rand.Rand, c testkit.Command, exit *testkit.Exit) {
	exit.Answer = exit.Stdout
	exit.Crashes = exit.Code != 0 && r.IntN(2) == 0
	if c.Args[0] == "echo" {
		exit.Answer = string(c.Stdin)
	}
	if c.StartsProgram && r.IntN(2) == 0 {
		exit.After = 2 * time.Second
	}
}

// randomResidentMap is randomMap for a program that answers with its input. Maps in a group share their programs.
func (s *scene) randomResidentMap() (check func()) {
	r := s.Rand()
	inputs := make([]string, 2+r.IntN(60))
	for i := range inputs {
		inputs[i] = fmt.Sprintf("%d\x00\xff\n%d", i, r.Uint32())
	}
	options := []cluster.Option{cluster.CPUs(0.5), cluster.Memory(r.Int64N(2) << 30), cluster.Estimate(time.Millisecond), cluster.Retries(1)}
	if r.IntN(2) == 0 {
		options = append(options, cluster.ResidentGroup("shared"))
	}
	echoes, err := cluster.MapResident[string](s.Context(), s.Pool, []string{"echo"}, inputs, options...)
	require.NoError(s, err)
	return func() {
		err := echoes.Each(s.Context(), func(i int, answer string, err error) error {
			require.True(s, err != nil || answer == inputs[i], "job %d of workflow %d has the answer to another input", i+1, echoes.ID())
			return nil
		})
		if err != nil {
			require.ErrorAs(s, err, new(*cluster.Failure))
		}
	}
}

package actors_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func TestALargeAnswerOfAStagedProgramComesFromTheStore(t *testing.T) {
	noise := make([]byte, messages.MaxPackedValue+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	exploreSeeds(t, 1, func(s *scene) {
		s.behave = func(c testkit.Command) testkit.Exit {
			if string(c.Stdin) == "large" {
				return testkit.Exit{Answer: string(noise)}
			}
			return testkit.Exit{Answer: string(c.Stdin)}
		}
		batch, err := cluster.MapResident[string](s.Context(), s.Pool, []string{"score"}, []string{"small", "large", ""}, cluster.Stage())
		require.NoError(s, err)
		answers, err := batch.Wait(s.Context())
		require.NoError(s, err)
		require.True(s, answers[0] == "small" && answers[1] == string(noise) && answers[2] == "")
	})
}

func TestAProgramIsGivenWhatARetryHasMadeSinceItStarted(t *testing.T) {
	explore(t, func(s *scene) {
		var found []bool
		s.behave = func(c testkit.Command) testkit.Exit {
			if c.Step == "score" {
				_, exists := c.Read("model")
				found = append(found, exists)
			} else if c.Attempt == 1 {
				return testkit.Exit{Code: 1}
			}
			return testkit.Exit{}
		}
		train, score := batch("train", 1, time.Second), batch("score", 2, time.Minute)
		train.Outputs = []*messages.Output{{Path: "model"}}
		score.Resident, score.AfterAny, score.MaxParallel = true, []string{"train"}, 1
		id := s.stage(train, score)
		s.started(2)
		s.retry(id)
		s.succeeds(id)
		require.Equal(s, []bool{false, true}, found)
	}, testkit.Workers(1))
}

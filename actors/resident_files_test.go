package actors_test

import (
	"math/rand/v2"
	"testing"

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

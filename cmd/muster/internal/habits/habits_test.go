package habits

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheFormsOfJobsGiveTheirSlotsOnEightCores(t *testing.T) {
	for typed, want := range map[string]int32{
		"3": 3, "010": 10, "+1": 1, "+0": 8, "-0": 8, "-1": 7, "-20": 1, "200%": 16, "50%": 4, "12.6%": 2, "0%": 1, "0": manySlots,
	} {
		jobs, err := ParseJobs(typed)
		require.NoError(t, err, typed)
		assert.Equal(t, want, jobs.OnMachine(8), typed)
	}
	assert.Zero(t, Jobs{}.OnMachine(8))
}

func TestOtherValuesOfJobsAreRefused(t *testing.T) {
	for _, typed := range []string{"", "%", "+", "1.5", "1e2", "NaN", "0x10", "-50%", "65537", "procfile"} {
		_, err := ParseJobs(typed)
		assert.ErrorContains(t, err, "whole number", typed)
	}
}

func TestOnAClusterJobsDoesNotCountTheCoresOfThisMachine(t *testing.T) {
	for typed, want := range map[string]int32{"3": 3, "+3": 3, "0": 0, "+0": 0, "100%": 0} {
		jobs, err := ParseJobs(typed)
		require.NoError(t, err)
		limit, err := jobs.OnCluster()
		require.NoError(t, err, typed)
		assert.Equal(t, want, limit, typed)
	}
	for _, typed := range []string{"-1", "200%"} {
		jobs, err := ParseJobs(typed)
		require.NoError(t, err)
		_, err = jobs.OnCluster()
		assert.ErrorContains(t, err, "--cpus", typed)
	}
}

func TestEachForeignFlagHasOneAdvice(t *testing.T) {
	for _, foreign := range foreignFlags {
		for flag := range strings.FieldsSeq(foreign.spellings) {
			assert.Equal(t, foreign.advice, Advice(flag), flag)
		}
	}
	assert.Empty(t, Advice("--hal"))
}

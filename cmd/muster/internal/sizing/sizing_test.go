package sizing

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

const mib, gib = 1 << 20, 1 << 30

type usage = messages.StepUsage

func spread(median, p95, most float64) *messages.Distribution {
	return &messages.Distribution{Median: median, P95: p95, Max: most}
}

func all(value float64) *messages.Distribution { return spread(value, value, value) }

func memory(first int64, ladder ...int64) *messages.Needs {
	return &messages.Needs{Memory: &first, MemoryLadder: ladder}
}

func TestAdviceFollowsWhatTheJobsUsed(t *testing.T) {
	for name, test := range map[string]struct {
		usage *usage
		want  string
	}{
		"alike":                  {&usage{Seconds: spread(60, 80, 90), Cores: all(3.9), MemoryBytes: all(3 * gib)}, "--cpus 4 --memory 4G --timeout 5m"},
		"one core":               {&usage{Seconds: all(9e4), Cores: all(1.1), MemoryBytes: all(1.1 * gib)}, "--cpus 1 --memory 1.5G --timeout 4d"},
		"waiting":                {&usage{Seconds: all(5), Cores: all(0.01), MemoryBytes: all(mib)}, "--cpus 0.1 --memory 32M --timeout 1m"},
		"few large":              {&usage{Seconds: all(5), MemoryBytes: spread(gib, 1.5*gib, 20*gib)}, "--memory 2G,24G --timeout 1m"},
		"too short":              {&usage{Seconds: all(0.002), Cores: all(0.3)}, "--timeout 1m"},
		"limited":                {&usage{Seconds: all(5), MemoryBytes: all(300 * mib), Needs: memory(100*mib, 384*mib)}, "--memory 384M --enforce-memory --timeout 1m"},
		"a ladder keeps its top": {&usage{Seconds: all(5), MemoryBytes: all(300 * mib), Needs: memory(100*mib, 5000*mib)}, "--memory 384M,5000M --timeout 1m"},
		"a gang has no ladder":   {&usage{Gang: true, Seconds: all(5), MemoryBytes: spread(gib, 1.5*gib, 20*gib)}, "--memory 24G --timeout 1m"},
		"timed out": {
			&usage{Seconds: all(3600), MemoryBytes: all(mib), Needs: memory(8 * gib), Timeout: durationpb.New(time.Hour), TimedOut: 1},
			"--memory 8G --timeout 4h",
		},
		"a few out of memory": {&usage{Jobs: 9, OutOfMemory: 1, MemoryBytes: spread(gib, 4*gib, 4*gib), Needs: memory(gib, 4*gib)}, "--memory 1.5G,16G"},
		"all out of memory":   {&usage{Jobs: 9, OutOfMemory: 9, Needs: memory(gib, 4*gib)}, "--memory 6G,16G"},
	} {
		assert.Equal(t, test.want, strings.Join(Advise(test.usage).Flags(), " "), name)
	}
}

func TestAdvisedMemoryCanBeTypedAndHoldsEveryJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		most := rapid.Float64Range(1, 1<<50).Draw(t, "most")
		usual := rapid.Float64Range(1, most).Draw(t, "usual")
		advice := Advise(&usage{Jobs: 3, OutOfMemory: rapid.Int64Range(0, 3).Draw(t, "stopped"), MemoryBytes: spread(usual, usual, most)})
		sizes, err := units.ParseSizes(formatSizes(advice.Memory))
		require.NoError(t, err)
		require.Equal(t, advice.Memory, sizes)
		require.Greater(t, float64(sizes[len(sizes)-1]), most)
	})
}

func TestOnlyAFarExcessIsMentioned(t *testing.T) {
	assert.Equal(t, "used up to 3GiB of memory, and asked for 1GiB; it also used 7.5 cores for each job, and asked for 1; next time: --cpus 8 --memory 4G",
		Excess(&usage{Jobs: 2, Seconds: all(9), Cores: all(7.5), MemoryBytes: spread(mib, 2*gib, 3*gib), Needs: memory(gib)}))
	for name, ordinary := range map[string]*usage{
		"no memory named": {MemoryBytes: all(9 * gib)},
		"a little more":   {Jobs: 2, Seconds: all(9), Cores: all(1.5), MemoryBytes: all(1.5 * gib), Needs: memory(gib)},
		"small":           {Jobs: 2, Seconds: all(9), Cores: all(0.5), MemoryBytes: all(50 * mib), Needs: &messages.Needs{Memory: new(int64(mib)), Cpus: new(0.1)}},
		"within a ladder": {MemoryBytes: all(3 * gib), Needs: memory(gib, 4*gib)},
		"short":           {Jobs: 2, Seconds: all(0.1), Cores: all(4)},
		"alone":           {Jobs: 1, Seconds: all(9), Cores: all(8)},
		"no cores":        {Jobs: 2, Seconds: all(9), Cores: all(8), Needs: &messages.Needs{Cpus: new(0.0)}},
	} {
		assert.Empty(t, Excess(ordinary), name)
	}
}

package slurm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzListings checks that no line of squeue's answer goes uncounted, and that what is read can be written and read again.
func FuzzListings(f *testing.F) {
	f.Add("CLUSTER: a\n12|PENDING|2|(Resources|Priority)\n\n13|RUNNING|1|None\n")
	f.Add("12_[1-3]|PENDING|1|None")
	f.Fuzz(func(t *testing.T, answer string) {
		listings, err := parseListings(answer)
		if err != nil {
			return
		}
		var written strings.Builder
		for _, l := range listings {
			require.Positive(t, l.id)
			fmt.Fprintf(&written, "%d|%s|%d|%s\n", l.id, l.state, l.nodes, l.reason)
		}
		again, err := parseListings(written.String() + answer + "\n")
		require.NoError(t, err)
		require.Equal(t, append(listings, listings...), again)
	})
}

// FuzzFlags checks that no flags of sbatch promise an allocation with less than nothing.
func FuzzFlags(f *testing.F) {
	f.Add("-N 2-4 -c8 --mem=16G --gres=gpu:a100:2 -vp gpu")
	f.Add("--exclusive --mem-per-cpu 2000 --ntasks-per-node 4 --gpus-per-node=1 --gpus 3")
	f.Add("-c 1000000 --mem-per-cpu 9P")
	f.Fuzz(func(t *testing.T, typed string) {
		flags, err := parseFlags(strings.Split(typed, " "))
		if err != nil {
			return
		}
		s := flags.shape()
		require.Positive(t, s.nodes)
		require.GreaterOrEqual(t, min(s.cpus, s.memory, s.gpus), int64(unknown))
	})
}

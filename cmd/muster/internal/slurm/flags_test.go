package slurm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheFlagsGiveTheSizeOfAnAllocation(t *testing.T) {
	for line, want := range map[string][4]int64{
		"":                               {1, unknown, unknown, unknown},
		"-p short -A lab --time-min=5":   {1, unknown, unknown, unknown},
		"-c 4 --mem 2048":                {1, 4000, 2 << 30, unknown},
		"-c2 -vc8 --mem-per-cpu=1G":      {1, 8000, 8 << 30, unknown},
		"-N 2-4 --ntasks-per-node=3 -c2": {2, 6000, unknown, unknown},
		"-N1 -n6 --mem=0":                {1, 6000, unknown, unknown},
		"-n64":                           {1, unknown, unknown, unknown},
		"--exclusive -c4 --gpus=1":       {1, unknown, unknown, unknown},
		"--gres=tmp:10G,gpu:a100:2":      {1, unknown, unknown, 2000},
		"--gres gpu:a100":                {1, unknown, unknown, 1000},
		"-N2 --gpus=4":                   {2, unknown, unknown, unknown},
		"-N2 --gpus-per-node=v100:4":     {2, unknown, unknown, 4000},
	} {
		flags, err := parseFlags(strings.Fields(line))
		require.NoError(t, err, line)
		s := flags.shape()
		require.Equal(t, want, [4]int64{int64(s.nodes), s.cpus, s.memory, s.gpus}, line)
	}
}

func TestFlagsThatWouldHideAllocationsAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"-J mine": "--job-name", "-vJmine": "--job-name", "--job=mine": "--job-name", "-t 5": "before the --", "--array=1-9": "--max",
		"-c4 job.sh": "not a flag", "--exclusive job.sh": "not a flag", "-c4 : -c8": "not a flag", "--bell -Jmine": "--job-name",
		"--comment=muster1/worker/a:1/00/00": "holds a token",
	} {
		config := Config{SbatchFlags: strings.Fields(line)}
		require.ErrorContains(t, config.Check(), want, line)
	}
}

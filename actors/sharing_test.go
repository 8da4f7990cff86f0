package actors_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

func perJob(n int32) func(*messages.Step) { return func(s *messages.Step) { s.ItemsPerJob = n } }

func numbersTo(last int) (numbers []string) {
	for n := range last {
		numbers = append(numbers, strconv.Itoa(n+1))
	}
	return numbers
}

// valuesByJob gives the values that the list of jobs shows for each job of a step.
func valuesByJob(s *scene, id int64, step string) (all [][]string) {
	for _, job := range s.jobs(id) {
		if job.Step != step {
			continue
		}
		var values []string
		for _, param := range job.Params {
			values = append(values, param.Value)
		}
		all = append(all, values)
	}
	return all
}

// checkSharing checks that each item went to one job, in order, and that only the last job was short.
func checkSharing(s *scene, id int64, spec *messages.Workflow) {
	for _, step := range spec.Steps {
		if sources := step.Each.GetSources(); step.ItemsPerJob > 0 && len(sources) > 0 {
			items := append(numbersTo(int(sources[0].Range.GetLast())), sources[0].Values...)
			want := slices.Chunk(items, int(step.ItemsPerJob))
			require.Equal(s, slices.Collect(want), valuesByJob(s, id, step.Name))
		}
	}
}

func TestJobsShareOutTheItemsOfEveryKindOfSource(t *testing.T) {
	// There are more items than one piece of a table holds, so that a job straddles two.
	items := numbersTo(301)
	explore(t, func(s *scene) {
		s.behave = func(testkit.Command) testkit.Exit { return testkit.Exit{Stdout: strings.Join(items, "\n")} }
		call(s, &messages.UploadRequest{Id: "u", Values: items})
		over := func(name string, each *messages.Each) *messages.Step {
			return batch(name, 1, time.Second, perJob(100), func(step *messages.Step) { step.Each = each })
		}
		s.Chaos(20 * time.Second)
		id := s.submit(batch("list", 1, time.Second), batch("range", 301, time.Second, perJob(100)),
			over("from", &messages.Each{From: "list"}),
			over("upload", &messages.Each{Sources: []*messages.Source{{Upload: &messages.UploadedTable{Id: "u", Rows: 301}}}}))
		s.succeeds(id)
		want := slices.Collect(slices.Chunk(items, 100))
		for _, step := range []string{"range", "from", "upload"} {
			require.Equal(s, want, valuesByJob(s, id, step))
			for _, run := range s.runsOf(step) {
				require.Equal(s, want[run.Index-1], run.Args[1:])
			}
		}
	}, testkit.Workers(2))
}

func TestItemsPerJobIsRefusedWhereItHasNoMeaning(t *testing.T) {
	explore(t, func(s *scene) {
		for want, step := range map[string]*messages.Step{
			"there are none":          batch("a", 1, time.Second, perJob(2)),
			"cannot be negative":      batch("a", 4, time.Second, perJob(-1)),
			"over the limit of 16384": batch("a", 4, time.Second, perJob(20_000)),
			"10000000 items":          batch("a", 20_000_000, time.Second, perJob(100)),
			"a gang takes no items":   gang("a", 2, time.Second, perJob(2)),
			"one item a job":          {Function: "f", ItemsPerJob: 2},
		} {
			_, err := messages.Call(s.Context(), s.Pool, &messages.SubmitRequest{Workflow: &messages.Workflow{Steps: []*messages.Step{step}}})
			require.ErrorContains(s, err, want)
		}
	})
}

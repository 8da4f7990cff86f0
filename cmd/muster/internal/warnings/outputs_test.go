package warnings

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

func TestNamesOfOutputsAndFollowedColumnsAreKnown(t *testing.T) {
	check := func(script string) []string {
		return Check(&Subject{Workflow: &messages.Workflow{Steps: []*messages.Step{
			{Name: "count", Each: &messages.Each{Follow: []string{"split"}}, Bash: script, Outputs: []*messages.Output{{Name: "counts", Path: "{sample}.n"}}},
			{
				Name: "split", Each: &messages.Each{Sources: []*messages.Source{{Columns: []string{"sample"}, Values: []string{"a"}}}},
				Bash: "split {sample} > {words}", Outputs: []*messages.Output{{Name: "words", Path: "{sample}.words"}},
			},
			{Name: "merge", After: []string{"count"}, Run: []string{"merge", "{counts}", "{counts:list}"}},
		}}})
	}
	assert.Empty(t, check("count {sample} {Words} {words/.} > {counts}"))
	for script, want := range map[string]string{
		"count {smaple} > {counts}": "{smaple} stays as typed, since no column has that name",
		"count {words} > {output}":  "{output} stays as typed, unlike in Snakemake",
	} {
		found := check(script)
		require.Len(t, found, 1, script)
		assert.Contains(t, found[0], want)
	}
}

func TestOnlySlurmsPatternsInAnOutputGetAWarning(t *testing.T) {
	for path, warned := range map[string]bool{"slurm-%j.out": true, "%x_%A_%3a": true, "100%.txt": false, "caf%a9.txt": false} {
		warning := slurmsOutput(&messages.Step{Outputs: []*messages.Output{{Path: path}}})
		assert.Equal(t, warned, strings.Contains(warning, "redirects nothing"), path)
	}
}

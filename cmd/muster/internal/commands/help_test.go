package commands

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// longestPlainList is the most flags that a command may show with no headings.
const longestPlainList = 12

var flagInHelp = regexp.MustCompile(`(?m)^  (?:-\w,|   ) --([a-z-]+)`)

func TestHelpShowsEachFlagOnceAndManyUnderHeadings(t *testing.T) {
	eachCommand(newRoot(terminal.NewConsole(os.Stdout, os.Stderr)), func(command *cobra.Command) {
		var flags, shown []string
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				flags = append(flags, flag.Name)
			}
		})
		for _, match := range flagInHelp.FindAllStringSubmatch(command.UsageString(), -1) {
			shown = append(shown, match[1])
		}
		assert.ElementsMatch(t, flags, shown, "give each flag of %s one group in help.go", command.CommandPath())
		if len(flags) > longestPlainList {
			assert.Contains(t, flagGroups, command.CommandPath(), "group its flags in help.go")
		}
	})
}

func TestGroupsNameOnlyFlagsThatExist(t *testing.T) {
	root := newRoot(terminal.NewConsole(os.Stdout, os.Stderr))
	exists := map[string]bool{}
	for path, groups := range flagGroups {
		command, _, err := root.Find(strings.Fields(path)[1:])
		require.NoError(t, err)
		require.Equal(t, path, command.CommandPath())
		for _, group := range groups {
			for name := range strings.FieldsSeq(group.names) {
				place := group.heading + ": --" + name
				exists[place] = exists[place] || command.Flags().Lookup(name) != nil
			}
		}
	}
	for place, found := range exists {
		assert.True(t, found, place)
	}
}

func TestTheHelpOfRunBeginsWithTheCommonFlags(t *testing.T) {
	run, _, err := newRoot(terminal.NewConsole(os.Stdout, os.Stderr)).Find([]string{"run"})
	require.NoError(t, err)
	assert.Contains(t, run.UsageString(), run.Example+"\n\nCommon flags:\n  -f, --file FILE")
}

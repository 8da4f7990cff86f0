package commands

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, child := range command.Commands() {
		eachCommand(child, visit)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	eachCommand(newRoot(terminal.NewConsole(os.Stdout, os.Stderr)), func(command *cobra.Command) {
		assert.Contains(t, command.Example, "muster", command.CommandPath())
	})
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	text, err := os.ReadFile("../../../../docs/commands.md")
	require.NoError(t, err)
	manual := string(text)
	for _, top := range newRoot(terminal.NewConsole(os.Stdout, os.Stderr)).Commands() {
		if top.GroupID == "" {
			continue
		}
		eachCommand(top, func(command *cobra.Command) {
			assert.True(t, strings.Contains(manual, command.CommandPath()), "docs/commands.md lacks %s", command.CommandPath())
			command.Flags().VisitAll(func(flag *pflag.Flag) {
				assert.True(t, strings.Contains(manual, "--"+flag.Name), "docs/commands.md lacks --%s of %s", flag.Name, command.Name())
			})
		})
	}
}

package commands

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/cmd/muster/internal/habits"
)

// adviseOnForeignFlag adds what to use here to the refusal of a flag that people know from elsewhere.
func adviseOnForeignFlag(_ *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	flag := "--" + unknown.GetSpecifiedName()
	if unknown.GetSpecifiedShortnames() != "" {
		flag = "-" + unknown.GetSpecifiedName()
	}
	advice := habits.Advice(flag)
	if advice == "" {
		return err
	}
	return fmt.Errorf("unknown flag: %s; %s", flag, advice)
}

package commands

import (
	"cmp"
	"errors"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// levelVariable stands in for --log-level, and is the only way to see the log of a private node.
const levelVariable = "MUSTER_LOG_LEVEL"

func defaultLevel(otherwise hclog.Level) hclog.Level {
	return cmp.Or(hclog.LevelFromString(os.Getenv(levelVariable)), otherwise)
}

// privateLogger passes on errors only, since stderr belongs to the jobs.
func privateLogger(console *terminal.Console) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: "muster", Level: defaultLevel(hclog.Error), Output: console.Stderr})
}

// logging is how a command that keeps a log was asked to write it.
type logging struct{ options hclog.LoggerOptions }

func registerLogging(flags *pflag.FlagSet, console *terminal.Console) *logging {
	l := &logging{hclog.LoggerOptions{Level: defaultLevel(hclog.Info), Output: console.Stderr}}
	flags.Func("log-level", "log from this `LEVEL` up: trace, debug, info, warn, error or off (default: $"+levelVariable+", or info)", func(text string) error {
		l.options.Level = hclog.LevelFromString(text)
		if l.options.Level == hclog.NoLevel {
			return errors.New("it must be trace, debug, info, warn, error or off")
		}
		return nil
	})
	flags.Func("log-format", "log as `text|json` (default text)", func(text string) error {
		l.options.JSONFormat = text == "json"
		if text != "json" && text != "text" {
			return errors.New("it must be text or json")
		}
		return nil
	})
	return l
}

func (l *logging) logger() hclog.Logger { return hclog.New(&l.options) }

// report logs the error that ends the command, and returns only its exit status, so that a log in JSON stays JSON to
// its last line. With a text log it returns the error unchanged.
func (l *logging) report(err error) error {
	if err == nil || !l.options.JSONFormat {
		return err
	}
	options := l.options
	options.Level = hclog.Error
	hclog.New(&options).Error("exiting", "error", target.Redact(err.Error()))
	return exit.Of(err)
}

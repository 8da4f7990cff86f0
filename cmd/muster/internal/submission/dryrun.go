package submission

import (
	"bufio"
	"context"
	"fmt"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// PrintCommands prints each job's command as a shell would need it to run the same. The steps of a
// workflow file are headed by comments.
func (s *Submission) PrintCommands(ctx context.Context, console *terminal.Console) error {
	out := bufio.NewWriter(console.Stdout)
	step, jobs := "", 0
	for job := range s.preview {
		line := terminal.ShellLine(job.Args...)
		if len(job.Program) > 0 && len(job.Params) > 0 {
			line += "  # resident, and handed " + terminal.Text(terminal.ShellLine(job.Params...))
		}
		if job.Index == 0 {
			line = "# for each item, once they are known: " + terminal.Text(line)
		} else if console.StdoutIsTerminal {
			line = terminal.Lines(line)
		}
		if s.file != nil && job.Step != step {
			step = job.Step
			line = fmt.Sprintf("# step %s\n%s", terminal.Text(step), line)
		}
		if _, err := out.WriteString(line + "\n"); err != nil {
			return err
		}
		jobs++
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if jobs == 0 {
		console.Say("%s", NoItems)
	}
	return out.Flush()
}

// NoItems is what the user is told of a workflow with no jobs.
const NoItems = "there are no items, so there are no jobs to run"

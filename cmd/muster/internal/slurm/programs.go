package slurm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/units"
)

const (
	// programPatience is how long sbatch, squeue or scancel may take.
	programPatience = time.Minute
	// mostShown is how many bytes of a program's complaint, or of a worker's output, go into the log.
	mostShown = 2000
)

// programs runs Slurm's programs for the allocations of one name and of this user. It cannot reach any others.
type programs struct {
	name     string
	env      []string
	patience time.Duration
}

func findPrograms(name string) (programs, error) {
	for _, program := range []string{"sbatch", "squeue", "scancel"} {
		if _, err := exec.LookPath(program); err != nil {
			return programs{}, fmt.Errorf("%s is not on PATH; run the pool where you can submit to Slurm, as on a login node", program)
		}
	}
	return programs{name, environment(os.Environ()), programPatience}, nil
}

// environment leaves out tokens, since Slurm stores the environment of a job, and what would change which jobs squeue and
// scancel mean. A pool that itself runs in an allocation must not pass on the size of that either.
func environment(variables []string) []string {
	isInJob := slices.ContainsFunc(variables, func(variable string) bool { return strings.HasPrefix(variable, "SLURM_JOB_ID=") })
	return slices.DeleteFunc(variables, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		switch name {
		case target.TokenVariable, "SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS", "SBATCH_ERROR":
			return true
		case "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT":
			return false
		}
		return target.HoldsToken(variable) || strings.HasPrefix(name, "SQUEUE_") || strings.HasPrefix(name, "SCANCEL_") ||
			isInJob && strings.HasPrefix(name, "SLURM_")
	})
}

func (p programs) run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Env = p.env
	command.Stdin = strings.NewReader(stdin)
	command.Stdout = &stdout
	command.Stderr = &stderr
	// Many sites wrap these programs in scripts, whose children would keep the pipes open.
	command.WaitDelay = time.Second
	err := command.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("%s did not answer within %s", program, units.FormatDuration(p.patience))
	}
	complaint := cmp.Or(strings.TrimSpace(stderr.String()), program+": "+err.Error())
	return "", errors.New(terminal.Lines(terminal.Shorten(complaint, mostShown)))
}

// ours gives the flags that keep squeue and scancel to the pool's allocations.
func (p programs) ours() []string {
	return []string{"--name=" + p.name, "--user=" + strconv.Itoa(os.Getuid())}
}

// submit may have taken effect even if it fails.
func (p programs) submit(ctx context.Context, script string, flags []string) (int64, error) {
	own := []string{"--parsable", "--no-requeue", "--ignore-pbs", "--job-name=" + p.name}
	answer, err := p.run(ctx, script, "sbatch", append(own, flags...)...)
	if err != nil {
		return 0, err
	}
	// A site's wrapper may print lines of its own.
	for line := range strings.Lines(answer) {
		text, _, _ := strings.Cut(strings.TrimSpace(line), ";")
		if id, valid := parseID(text); valid {
			return id, nil
		}
	}
	return 0, fmt.Errorf("sbatch gave no job id, but %.200q", answer)
}

// list includes the allocations that ended in the last few minutes.
func (p programs) list(ctx context.Context) ([]listing, error) {
	answer, err := p.run(ctx, "", "squeue", append(p.ours(), "--all", "--states=all", "--noheader", "--format=%i|%T|%D|%r")...)
	if err != nil {
		return nil, err
	}
	return parseListings(answer)
}

// parseListings refuses an answer that it does not understand, because an allocation that went uncounted would be submitted again.
func parseListings(answer string) (listings []listing, err error) {
	for line := range strings.Lines(answer) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "CLUSTER: ") {
			continue
		}
		fields := strings.SplitN(line, "|", 4)
		id, valid := parseID(fields[0])
		if !valid || len(fields) < 4 {
			return nil, fmt.Errorf("squeue gave the line %.200q, which is not what was asked for", line)
		}
		listings = append(listings, listing{id: id, state: fields[1], nodes: int(count(fields[2])), reason: fields[3]})
	}
	return listings, nil
}

// cancel ends those of the allocations that are still in this state. With no ids it means all of the pool's.
func (p programs) cancel(ctx context.Context, state string, ids ...int64) error {
	args := append(p.ours(), "--state="+state)
	for _, id := range ids {
		args = append(args, strconv.FormatInt(id, 10))
	}
	_, err := p.run(ctx, "", "scancel", args...)
	return err
}

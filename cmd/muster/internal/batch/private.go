package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/report"
	"github.com/muster/muster/cmd/muster/internal/resume"
	"github.com/muster/muster/cmd/muster/internal/sshpool"
	"github.com/muster/muster/messages"
)

// Privately runs the batch on a node of its own, with its state in dir. If that is empty, a workflow with outputs uses its
// project's .muster, and any other a temporary directory. Whatever can be refused is refused before the node starts.
func (b *Batch) Privately(ctx context.Context, dir string, logger hclog.Logger) error {
	if dir == "" && b.Submission.HasOutputs() {
		return b.inProject(ctx, logger)
	}
	return b.inDirectory(ctx, dir, logger)
}

func (b *Batch) inDirectory(ctx context.Context, dir string, logger hclog.Logger) error {
	b.kept = dir != ""
	if b.Resume && !b.kept {
		return exit.Usage.Errorf("--resume needs the --dir of the earlier run; a run without one keeps nothing")
	}
	earlier, err := b.inspect(ctx, dir)
	if err != nil || b.nothingLeft(earlier) {
		return err
	}
	steps := b.Submission.Workflow.Steps
	if earlier != nil {
		steps = earlier.Remaining
	}
	logger = b.showingGPUWarnings(logger, steps)
	config := cluster.Config{Dir: dir, Logger: logger, Worker: b.ownWorker(steps)}
	// A staged job's working directory is made for it.
	if err := checkDirectories(steps); err != nil && !b.Submission.Workflow.Stage && b.worksHere() {
		return err
	}
	// What other hosts have is known only once they have joined.
	if len(b.remoteHosts()) == 0 {
		if err := b.checkNeeds(ctx, config, steps); err != nil {
			return err
		}
	}
	if err := b.makeWay(ctx, config, earlier); err != nil {
		return err
	}
	if !b.kept {
		// The node could make and remove a temporary directory itself, but would leave it behind when a second signal
		// ends the program.
		if config.Dir, err = os.MkdirTemp("", "muster-"); err != nil {
			return fmt.Errorf("cannot make a temporary directory (%w); set TMPDIR or give --dir", err)
		}
		config.NoSocket = true
		remove := func() { _ = os.RemoveAll(config.Dir) }
		interrupt.BeforeForcedExit(ctx, remove)
		defer remove()
	}
	return b.onNode(ctx, config, earlier, steps)
}

func (b *Batch) onNode(ctx context.Context, config cluster.Config, earlier *resume.Earlier, steps []*messages.Step) (err error) {
	var door *sshpool.Door
	if len(b.remoteHosts()) > 0 {
		door = sshpool.NewDoor()
		config.WorkerListener = door
	}
	config.NoWorker = !b.worksHere()
	node, err := cluster.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() {
		err = cmp.Or(node.Err(), err)
		if closeErr := node.Close(); closeErr != nil && err == nil {
			err = closeErr
		} else if closeErr != nil {
			b.Console.Say("%v", closeErr)
		}
	}()
	defer interrupt.OnSuspend(node.Suspend)()
	if b.forgetsEarlier {
		if err := forgetAll(ctx, node); err != nil {
			return err
		}
	}
	if door != nil {
		if err := b.startHosts(ctx, sshpool.Private{Door: door, WorkerToken: node.ListenerToken()}, steps, config.Logger); err != nil {
			return err
		}
		defer b.pool.Stop()
	}
	mayGainWorkers := b.mayGainWorkers()
	from, warnings, err := b.begin(ctx, node, earlier)
	if err != nil {
		return err
	}
	if len(warnings) > 0 && (mayGainWorkers || slices.ContainsFunc(b.Submission.Workflow.Steps, mayDoWithLess)) {
		// The run is refused later, if it comes to a job that must run and cannot.
		b.mayNotFit = true
		b.Console.Warn(warnings...)
	} else if len(warnings) > 0 {
		// No other worker can join a private node, so the workflow would wait for ever.
		refusal := b.tooMuch(warnings, b.Submission.Workflow.Steps)
		_, err := messages.Call(ctx, node, &messages.CancelRequest{Workflow: &messages.WorkflowRef{Id: from.id}, Reason: refusal.Error()})
		return errors.Join(refusal, err)
	}
	b.warnOfHiddenGPUs(ctx, node)
	return b.attach(ctx, node, from)
}

// inspect gives the workflow to resume, if any, and refuses a directory that holds other unfinished work.
func (b *Batch) inspect(ctx context.Context, dir string) (*resume.Earlier, error) {
	if dir == "" || b.ownsState && !b.Resume {
		return nil, nil
	}
	archive, err := cluster.Inspect(dir)
	if errors.Is(err, cluster.ErrNoState) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = archive.Close() }()
	latest, err := resume.Latest(ctx, archive)
	if latest == nil {
		return nil, err
	}
	earlier, err := b.findEarlier(ctx, archive, &messages.WorkflowRef{Id: latest.Id})
	if err != nil || b.ownsState {
		return earlier, err
	}
	var own int64
	if earlier != nil {
		own = earlier.Status.Id
	}
	other, err := resume.Unfinished(ctx, archive, own)
	if other == nil {
		return earlier, err
	}
	if earlier == nil && b.Submission.HasOutputs() {
		b.supersedes, err = onlyPipelinesAreUnfinished(ctx, archive, other)
		if err != nil || b.supersedes {
			return nil, err
		}
	}
	advice := "Repeat its command with --resume to go on with it"
	if b.Resume {
		advice = "This run would not resume that one. Repeat its command, with its own --name or --key"
	}
	return nil, exit.Usage.Errorf("%s holds unfinished work: %s, with %s\n%s; to start afresh, use another directory\nTo look at it: %s",
		dir, report.Title(other), report.Counts(other.Counts), advice, b.Where.Suggest("status", strconv.FormatInt(other.Id, 10)))
}

// checkDirectories refuses a working directory that is missing and that no earlier step could make.
func checkDirectories(steps []*messages.Step) error {
	if len(steps) != 1 || steps[0].Cwd == "" {
		return nil
	}
	info, err := os.Stat(steps[0].Cwd)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a directory", steps[0].Cwd)
	}
	if err != nil {
		return exit.Usage.Errorf("the jobs cannot start in their working directory: %w", err)
	}
	return nil
}

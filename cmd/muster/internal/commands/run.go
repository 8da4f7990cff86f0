package commands

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/cmd/muster/internal/batch"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/interrupt"
	"github.com/muster/muster/cmd/muster/internal/output"
	"github.com/muster/muster/cmd/muster/internal/sshpool"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

const adviseOnPool = "to add the hosts to a cluster, use muster pool ssh"

func runCommand(console *terminal.Console) *cobra.Command {
	var (
		flags submission.Flags
		local bool
		run   = batch.Batch{Console: console, Where: &target.Flags{}, OutputWait: output.AttachedPatience}
	)
	command := &cobra.Command{
		Use:   "run [flags] COMMAND... [::: ITEM...]",
		Short: "Run a command over items, or a workflow file, and print the output",
		Long: `Run a command once for each item, or the workflow in a file. Each job's output is printed
whole when the job ends, and failures are summed up by cause. Ctrl-C cancels the run.

It runs on a cluster if it has a token or a node is running in the directory, and
otherwise on this machine, with nothing to set up. A job that declares its outputs runs
only if they are missing or out of date.

` + itemsHelp,
		Example: `  muster run gzip -k {} ::: *.log
  find . -name '*.wav' | muster run -j 4 ffmpeg -i {} {.}.mp3 :::: -
  muster run -k --bash 'wc -l < {}' ::: *.txt
  muster run --dir state --resume --csv samples.csv ./fit {file} --seed {seed}
  muster run --output {.}.mp3 ffmpeg -i {} {.}.mp3 ::: *.wav
  muster run -f pipeline.yaml
  muster run --stage -f pipeline.yaml
  muster run --ssh lab1,lab2 --stage -f pipeline.yaml`,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, words []string) (err error) {
			ctx := command.Context()
			if local && (run.Where.TokenFile != "" || len(run.Where.Servers) > 0) {
				return exit.Usage.Errorf("--local uses no cluster, so it cannot be used with --token or --server")
			}
			if len(run.Hosts) > 0 && (run.Where.TokenFile != "" || len(run.Where.Servers) > 0) {
				return exit.Usage.Errorf("--ssh uses only those hosts, and no cluster, so it cannot be used with --token or --server; %s", adviseOnPool)
			}
			if len(run.Hosts) > 0 && local {
				return exit.Usage.Errorf("--local is this machine alone; to use it beside the hosts, add %q to them, as in --ssh lab1,:", sshpool.ThisMachine)
			}
			if run.Update && !run.Resume {
				return exit.Usage.Errorf("--update lets a resumed run differ from the earlier one; give --resume as well")
			}
			if flags.Explain && run.Resume {
				return exit.Usage.Errorf("--explain goes by the files, and not by an earlier run; leave out --resume")
			}
			if run.Submission, err = build(ctx, console, &flags, words); err != nil || flags.RunsNothing() {
				return err
			}
			if run.Update && run.Submission.Workflow.Stage {
				return exit.Usage.Errorf("--update keeps jobs without looking at their files, so it cannot be used with a staged workflow; " +
					"leave out --resume and --update, and the jobs whose inputs are the same are reused")
			}
			interrupt.SurviveBrokenPipes()
			run.Jobs = flags.Jobs
			if len(run.Hosts) > 0 && run.Where.Dir != "" {
				if found, err := run.Where.Find(); err == nil && found.IsCluster() {
					return exit.Usage.Errorf("--ssh uses no cluster, but a node is running in %s; give another --dir or, %s", run.Where.Dir, adviseOnPool)
				}
			}
			if !local && len(run.Hosts) == 0 {
				found, err := run.Where.Find()
				if err != nil && !errors.Is(err, target.ErrNoDefaultDir) {
					return err
				} else if err == nil && found.IsCluster() {
					return run.OnCluster(ctx, found)
				}
			}
			return run.Privately(ctx, run.Where.Dir, privateLogger(console))
		},
	}
	flags.Register(command.Flags())
	command.Flags().BoolVarP(&run.InOrder, "keep-order", "k", false, "print the output in the order of the items")
	command.Flags().BoolVar(&run.Tag, "tag", false, "start each line of output with its item and a tab")
	command.Flags().BoolVar(&run.LineBuffer, "line-buffer", false, "print each line as it is written, and not when its job ends")
	command.Flags().BoolVar(&run.Resume, "resume", false, "go on with the same workflow, running only the jobs that have not succeeded")
	command.Flags().BoolVar(&run.Update, "update", false, "with --resume, accept changed items, steps and settings, and keep the jobs that are the same")
	command.Flags().BoolVar(&local, "local", false, "run on this machine alone, even if there is a cluster")
	command.Flags().Func("ssh", "run on these `HOST,...` over ssh, and on no cluster; : is this machine", func(list string) (err error) {
		run.Hosts, err = sshpool.AddHosts(run.Hosts, list)
		return err
	})
	command.SetFlagErrorFunc(adviseOnForeignFlag)
	noWarningsFlag(command, console)
	outputWaitFlag(command, &run.OutputWait, "3m")
	offerDashboard(command, &run)
	run.Where.Register(command.Flags())
	return command
}

package submission

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/habits"
	"github.com/muster/muster/cmd/muster/internal/starttime"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/cmd/muster/internal/warnings"
	"github.com/muster/muster/cmd/muster/internal/workflowfile"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Submission is a workflow that has passed every check that needs no cluster.
type Submission struct {
	Workflow *messages.Workflow
	// Key is the user's idempotency key, or empty.
	Key string
	// AcceptExisting lets a known key give its workflow even if that differs.
	AcceptExisting bool
	// After names the workflows to wait for, as typed.
	After []string

	file    *workflowfile.File
	preview iter.Seq[*wire.Assignment]
	subject warnings.Subject
	// startAt is what the workflow's StartAt was made from.
	startAt starttime.Time
	// snapshot is set once that of a staged workflow has been taken, and console is then where to tell of its upload.
	snapshot *files.Snapshot
	console  *terminal.Console
}

// Build reads the items or the workflow file that the flags and the words after them name. It calls warn if a stream keeps it waiting.
func (f *Flags) Build(words []string, stdin io.Reader, warn func(...string)) (*Submission, error) {
	s := &Submission{Key: f.key, After: f.after}
	reader := &sourceReader{stdin: stdin, nul: f.nul, noHeader: f.noHeader, patience: &patience{warn: warn}}
	var err error
	if f.file == "" {
		s.subject.Command, s.subject.Lists = cutAtSeparator(words)
		s.Workflow, err = f.oneStep(words, reader)
		s.subject.Sheets = reader.sheets
	} else if s.file, err = f.loadFile(words, reader); err == nil {
		s.Workflow = s.file.Workflow
	}
	if err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	if file, ok := stdin.(*os.File); ok && s.file == nil && s.Workflow.Steps[0].Each == nil {
		s.subject.Input = inputOf(file)
	}
	s.subject.Jobs = f.Jobs
	s.subject.Env = f.env
	setEnv(s.Workflow, f.env)
	s.Workflow.Name = cmp.Or(f.name, s.Workflow.Name)
	s.Workflow.Weight = cmp.Or(f.weight, s.Workflow.Weight)
	s.Workflow.Keep = cmp.Or(f.keep, s.Workflow.Keep)
	if proto.Size(&f.cancelWhen) > 0 {
		detector := cmp.Or(s.Workflow.CancelWhen, &messages.Detector{})
		detector.File, detector.Deadline = cmp.Or(f.cancelWhen.File, detector.File), cmp.Or(f.cancelWhen.Deadline, detector.Deadline)
		s.Workflow.CancelWhen = detector
	}
	if err := s.setStart(f.start); err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	if err := s.setStage(f.stage); err != nil {
		return nil, err
	}
	if err := markReruns(s.Workflow, f.rerun); err != nil {
		return nil, exit.Usage.Wrap(err)
	}
	if s.preview, err = preview(s.Workflow); err != nil {
		return nil, exit.Usage.Wrap(s.locate(err))
	}
	return s, nil
}

func (f *Flags) loadFile(words []string, reader *sourceReader) (*workflowfile.File, error) {
	if len(words) > 0 {
		return nil, fmt.Errorf("-f takes the commands and items from %s, so %q cannot follow it", f.file, words[0])
	}
	var ignored []string
	f.stepFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			ignored = append(ignored, "--"+flag.Name)
		}
	})
	if len(ignored) > 0 {
		return nil, fmt.Errorf("%s cannot be used with -f; each step has its own settings in %s", strings.Join(ignored, " and "), f.file)
	}
	if f.file == "-" {
		stop := reader.patience.watch(reader.stdin, "standard input")
		defer stop()
		return workflowfile.Read(reader.stdin, "standard input")
	}
	return workflowfile.Load(f.file)
}

func (f *Flags) oneStep(words []string, reader *sourceReader) (*messages.Workflow, error) {
	command, lists := cutAtSeparator(words)
	if len(command) == 0 {
		return nil, errors.New("there is no command; give one, as in: gzip -k {} ::: *.log, or a workflow file with -f")
	}
	if f.bash && f.shell {
		return nil, errors.New("--bash and --shell each name the shell that reads the command; give only one")
	}
	if f.nul && !slices.Contains(lists, filesFollow) && !slices.Contains(lists, filesFollow+"+") {
		return nil, errors.New("-0 says how the files after :::: are read, and there is none; add :::: - to read standard input")
	}
	if err := reader.addFlags(f.sources); err != nil {
		return nil, err
	}
	if err := reader.addWords(lists); err != nil {
		return nil, err
	}
	step := proto.CloneOf(&f.step)
	if f.torchrun {
		if step.Gang == nil {
			return nil, errors.New("--torchrun is for a gang; add --gang SIZE, the number of processes on all machines together")
		}
		step.Gang.Torchrun = true
	}
	if len(reader.sources) > 0 {
		step.Each = &messages.Each{Sources: reader.sources}
	}
	switch {
	case f.bash:
		step.Bash = strings.Join(command, " ")
	case f.shell:
		step.Shell = strings.Join(command, " ")
	default:
		step.Run = command
	}
	if proto.Size(&f.needs) > 0 {
		step.Needs = proto.CloneOf(&f.needs)
	}
	if step.Cwd == "" {
		var err error
		if step.Cwd, err = os.Getwd(); err != nil {
			return nil, fmt.Errorf("cannot tell the current directory (%w); give --cwd", err)
		}
	}
	workflow := &messages.Workflow{Steps: []*messages.Step{step}}
	return workflow, f.addFiles(workflow, strings.Join(command, " "))
}

// LimitParallel applies -j for a cluster, where it can only limit a step.
func (s *Submission) LimitParallel(given habits.Jobs) error {
	jobs, err := given.OnCluster()
	if err != nil {
		return exit.Usage.Wrap(err)
	}
	if jobs == 0 {
		return nil
	}
	if s.file != nil {
		return exit.Usage.Errorf("on a cluster -j cannot be used with -f; set max_parallel on the steps in the file")
	}
	if size := s.Workflow.Steps[0].Gang.GetSize(); jobs < size {
		return exit.Usage.Errorf("a gang of %d runs all at once, so -j cannot be %d", size, jobs)
	}
	s.Workflow.Steps[0].MaxParallel = jobs
	return nil
}

// IsEmpty reports whether the workflow has no jobs.
func (s *Submission) IsEmpty() bool {
	for range s.preview {
		return false
	}
	return true
}

// ResolveAfter moves the workflows that After names into the workflow, as ids.
func (s *Submission) ResolveAfter(ctx context.Context, client messages.Client) error {
	for _, word := range s.After {
		ref, err := target.Reference(word)
		if err != nil {
			return fmt.Errorf("--after: %w", err)
		}
		earlier, err := messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: ref})
		if err != nil {
			return fmt.Errorf("--after: %w", err)
		}
		s.Workflow.After = append(s.Workflow.After, earlier.Status.Id)
	}
	s.After = nil
	return nil
}

// Submit sends the workflow. It also gives the request, with which a watch can submit it again.
func (s *Submission) Submit(ctx context.Context, client messages.Client) (*messages.SubmitRequest, *messages.SubmitResponse, error) {
	if err := s.ResolveAfter(ctx, client); err != nil {
		return nil, nil, err
	}
	if s.Key != "" {
		if err := s.KeepStartOf(ctx, client, &messages.WorkflowRef{Key: s.Key}); err != nil {
			return nil, nil, err
		}
	}
	if err := s.sendFiles(ctx, client); err != nil {
		return nil, nil, err
	}
	request := &messages.SubmitRequest{Workflow: s.AsSubmitted(), Key: cmp.Or(s.Key, rand.Text()), Submitter: target.Submitter()}
	request.AcceptExisting = s.AcceptExisting
	response, err := cluster.Submit(ctx, client, request)
	if err == nil && s.Key == "" {
		// A key that was made up here can exist only from an earlier try of this same submit, so the workflow is new to
		// the user.
		response.Existing = false
	}
	if code := messages.CodeOf(err); code == messages.Refusal_CODE_CONFLICT {
		err = exit.Usage.Wrap(err)
	} else if code == messages.Refusal_CODE_UNAVAILABLE || errors.Is(err, cluster.ErrUnreachable) {
		err = fmt.Errorf("%w\nThe workflow may have been stored all the same; to be sure of only one, submit it again with --key %s",
			err, terminal.ShellWord(request.Key))
	}
	// A cluster that has lost a staged workflow has lost its files too, so a watch must submit it without its snapshot.
	again := &messages.SubmitRequest{Workflow: s.Workflow, Key: request.Key, Submitter: request.Submitter, AcceptExisting: request.AcceptExisting}
	return again, response, s.locate(err)
}

func (s *Submission) locate(err error) error {
	if s.file == nil {
		return err
	}
	return s.file.Locate(err)
}

package jobio

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages/wire"
)

// Pending is what earlier jobs have yet to make for a job. So is each step of its Files.Upstream that has no sum.
type Pending struct {
	// Path reports whether an earlier job may yet write at an absolute path, above it or below it.
	Path  func(path string) bool
	Stdin bool
}

// Forecast is what would become of a job if all that is pending came out as it was at the job's last success.
type Forecast struct {
	// Why says why it would run even so, and is empty if it would be reused.
	Why    string
	Inputs []string
	// Awaited is the first of the inputs that is pending, if any is.
	Awaited string
	// Missing says which input is not there, or not as it should be, and is not known to be pending.
	Missing error
	// Reuse is its result if nothing stands in the way of reusing it.
	Reuse *wire.Result
}

// Foresee is [Keeper.Examine] for a job whose turn has not come.
func (k *Keeper) Foresee(ctx context.Context, a *wire.Assignment, pending Pending) (*Forecast, error) {
	j, err := k.newJob(a)
	if err != nil {
		return nil, err
	}
	f := &Forecast{Missing: j.findSettledInputs(ctx, pending)}
	if f.Missing != nil && !errors.Is(f.Missing, ErrMissing) {
		return nil, f.Missing
	}
	if err := j.survey(ctx); err != nil {
		return nil, err
	}
	f.Missing = cmp.Or(f.Missing, j.checkSources())
	if len(j.outputs) > 0 {
		j.supposeUnchanged(pending, f.Missing != nil)
	}
	f.Why = j.decide()
	f.Inputs = j.Inputs()
	if at := slices.IndexFunc(j.inputs.list, func(in input) bool { return pending.Path(in.path) }); at >= 0 {
		f.Awaited = j.inputs.list[at].name
	}
	if f.Why == "" && f.Missing == nil {
		f.Reuse = j.reuse()
	}
	return f, nil
}

// findSettledInputs takes the inputs that are pending without looking at them. It goes on after an error, and gives the first.
func (j *Job) findSettledInputs(ctx context.Context, pending Pending) (first error) {
	for name, way := range j.declaredInputs() {
		if way != asPattern {
			j.keepIfPending(name, pending)
		}
		first = cmp.Or(first, j.addDeclared(ctx, name, way))
	}
	for _, name := range j.mentionedFiles() {
		j.keepIfPending(name, pending)
	}
	return cmp.Or(first, j.addMentioned(ctx))
}

func (j *Job) keepIfPending(name string, pending Pending) {
	if path := j.locate(name); pending.Path(path) && !j.inputs.seen[path] {
		j.keep(name, path, provenance.Content{})
	}
}

// mentionedFiles lists what the command names and may read, whether or not it is there yet.
func (j *Job) mentionedFiles() []string {
	mentions := actors.MentionsIn(j.assignment.Args)
	return slices.DeleteFunc(mentions.Read, func(name string) bool {
		path := j.locate(name)
		info, err := j.project.Disk.Stat(path)
		return err == nil && info.IsDir() || j.makes(path) || slices.Contains(mentions.Written, name)
	})
}

// supposeUnchanged puts what the last success was given in place of what is pending. If some input could not be found, it
// also supposes that the inputs which are gone will be back.
func (j *Job) supposeUnchanged(pending Pending, incomplete bool) {
	before := j.outputs[0].Record.GetSuccess()
	if before == nil {
		return
	}
	if pending.Stdin {
		j.given.Stdin = before.Stdin
	}
	places := make(map[string]int, len(j.given.Inputs))
	for i, in := range j.given.Inputs {
		places[in.Path] = i
	}
	for _, in := range before.Inputs {
		switch place, found := places[in.Path]; {
		case found && pending.Path(j.inputs.list[place].path):
			j.given.Inputs[place] = in
		case !found && (incomplete || pending.Path(j.locate(in.Path)) || pending.Path(filesys.Locate(j.project.Disk, j.project.Root, in.Path))):
			j.given.Inputs = append(j.given.Inputs, in)
		}
	}
	j.given.Upstream = upstreamAsBefore(before, j.given.Upstream)
}

func upstreamAsBefore(before *protocol.OutputSuccess, now []*wire.Files_Upstream) []*wire.Files_Upstream {
	sums := make(map[string][]byte, len(before.Upstream))
	for _, step := range before.Upstream {
		sums[step.Step] = step.Made
	}
	supposed := slices.Clone(now)
	for i, step := range supposed {
		if step.Made == nil {
			supposed[i] = &wire.Files_Upstream{Step: step.Step, Made: sums[step.Step]}
		}
	}
	return supposed
}

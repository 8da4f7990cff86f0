package actors

import (
	"iter"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/words"
	"github.com/muster/muster/messages"
)

// Footprint is the paths that one job may read and that it makes, from its working directory.
type Footprint struct {
	Step, Cwd                 string
	Inputs, Patterns, Outputs []string
	// Commands has one for each candidate, and for a gang's master. A resident job with outputs has another that names its item.
	Commands [][]string
	// HasParents says that other steps run before it.
	HasParents bool
	// HasLateOutputs says that its step has outputs whose paths are not known before it has its items.
	HasLateOutputs bool
}

// Footprints yields the footprint of each job of a command. A step whose items are not at hand yields one, which has the
// paths without placeholders and the commands as typed.
func Footprints(workflow *messages.Workflow) (iter.Seq[*Footprint], error) {
	p, err := plan.Compile(workflow)
	if err != nil {
		return nil, err
	}
	return func(yield func(*Footprint) bool) {
		files := jobfiles.NewBuilder(jobfiles.Supposed{})
		for _, step := range p.Steps {
			switch {
			case step.IsFunction():
			case !step.HasItemsAtHand():
				if !yield(fixedFootprint(step)) {
					return
				}
			default:
				for index := int64(1); index <= step.Jobs; index++ {
					if !yield(footprintOf(step, index, files)) {
						return
					}
				}
			}
		}
	}, nil
}

func newFootprint(step *plan.Step) *Footprint {
	return &Footprint{Step: step.Name, Cwd: step.Spec.Cwd, HasParents: len(step.Parents) > 0}
}

func footprintOf(step *plan.Step, index int64, files *jobfiles.Builder) *Footprint {
	f := newFootprint(step)
	// With no upload to read, finding the item cannot fail.
	item, _ := step.Item(index, nil)
	job := &jobfiles.Job{Step: step, Index: index, Item: item}
	f.Outputs = job.Outputs()
	if canPreview(step) {
		if _, err := files.Files(job); err != nil {
			// The job will fail for the same reason before it reads anything.
			return f
		}
	}
	if step.Files != nil {
		f.Inputs, f.Patterns = job.Inputs()
	}
	for candidate := range step.Candidates {
		if args, err := job.Command(int32(candidate)); err == nil {
			f.Commands = append(f.Commands, args)
		}
	}
	if named := step.NamedByItem(item); len(named) > 0 {
		f.Commands = append(f.Commands, append([]string{":"}, named...))
	}
	return f
}

func fixedFootprint(step *plan.Step) *Footprint {
	f := newFootprint(step)
	for _, candidate := range step.Candidates {
		f.Commands = append(f.Commands, candidate.Typed)
	}
	for _, output := range step.Outputs() {
		if path, is := output.Path.Fixed(); is {
			f.Outputs = append(f.Outputs, path)
		} else {
			f.HasLateOutputs = true
		}
	}
	if step.Files == nil {
		return f
	}
	for _, input := range step.Files.Inputs {
		if path, is := input.Fixed(); is && input.IsPattern {
			f.Patterns = append(f.Patterns, path)
		} else if is {
			f.Inputs = append(f.Inputs, path)
		}
	}
	return f
}

// Mentions is the texts in a command that may be paths.
type Mentions struct {
	// Read holds those that the command may read, and Written those that follow ">".
	Read, Written []string
	// Unparsed says that the command has a script whose words could not be told apart.
	Unparsed bool
}

// MentionsIn searches a command, and the scripts that it gives to shells.
func MentionsIn(args []string) Mentions { return Mentions(*words.In(args)) }

// DeclaredOutputs gives a function that works out the outputs of a stored workflow's job from its parameters, so the job
// must not be brief. The paths start at the working directory that it gives too.
func DeclaredOutputs(stored *messages.Workflow) (func(*messages.Job) (cwd string, outputs []string), error) {
	p, err := plan.Compile(stored)
	if err != nil {
		return nil, err
	}
	steps := make(map[string]*plan.Step, len(p.Steps))
	for _, step := range p.Steps {
		steps[step.Name] = step
	}
	return func(listed *messages.Job) (string, []string) {
		step := steps[listed.Step]
		if step == nil || len(listed.Params) < len(step.Columns) {
			return "", nil
		}
		job := &jobfiles.Job{Step: step, Index: listed.Index}
		for _, param := range listed.Params {
			job.Item = append(job.Item, param.Value)
		}
		return step.Spec.Cwd, job.Outputs()
	}, nil
}

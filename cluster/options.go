package cluster

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/messages"
)

// Option sets up a step or a workflow. [Function.Submit] and [Function.Map] make both at once, and
// take either kind. A later option overrides an earlier one, and those of [Func] come first.
type Option struct {
	name     string
	step     func(*messages.Step)
	workflow func(*messages.SubmitRequest)
	schedule func(*messages.Schedule)
	// uses lists the other steps that it names.
	uses []AnyStep
	// commandOnly says that it means nothing to a function.
	commandOnly bool
	isNeed      bool
	strictInput bool
	err         error
}

func stepOption(name string, set func(*messages.Step)) Option { return Option{name: name, step: set} }

func forCommands(o Option) Option {
	o.commandOnly = true
	return o
}

func needOption(name string, set func(*messages.Needs)) Option {
	return Option{name: name, isNeed: true, step: func(s *messages.Step) { set(ensure(&s.Needs)) }}
}

func gangOption(name string, set func(*messages.Gang)) Option {
	return stepOption(name, func(s *messages.Step) { set(ensure(&s.Gang)) })
}

func detectorOption(name string, set func(*messages.Detector)) Option {
	return Option{name: name, workflow: func(r *messages.SubmitRequest) { set(ensure(&r.Workflow.CancelWhen)) }}
}

func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

func put(table *map[string]string, key, value string) {
	if *table == nil {
		*table = map[string]string{}
	}
	(*table)[key] = value
}

// Name names a workflow, or a step of one. The default is the name of the function or program.
func Name(name string) Option {
	return Option{step: func(s *messages.Step) { s.Name = name }, workflow: func(r *messages.SubmitRequest) { r.Workflow.Name = name }}
}

// Key makes a submit idempotent. With a key that is known, it gives the workflow that was submitted
// first, also after a restart; if that had other steps, options or input, it is an error, unless
// [AcceptExisting] is given too.
func Key(key string) Option {
	return Option{name: "Key", workflow: func(r *messages.SubmitRequest) { r.Key = key }}
}

// AfterWorkflows starts a workflow only when the workflows with these ids have succeeded.
func AfterWorkflows(ids ...int64) Option {
	return Option{name: "AfterWorkflows", workflow: func(r *messages.SubmitRequest) { r.Workflow.After = append(r.Workflow.After, ids...) }}
}

// Weight gives a workflow so many times the usual share of a busy pool. It is from 0.001 to 1000, and the default is 1.
func Weight(weight float64) Option {
	if weight == 0 {
		return Option{err: invalid("Weight must be above zero")}
	}
	return Option{name: "Weight", workflow: func(r *messages.SubmitRequest) { r.Workflow.Weight = weight }}
}

// Submitter says whose workflow it is, as "ann" or "ann@lab1". Under SHARE_USER the pool is divided among the names before the
// last @, and staged outputs are reused only within such a name. Workflows that have no submitter count as one user's.
func Submitter(name string) Option {
	return Option{name: "Submitter", workflow: func(r *messages.SubmitRequest) { r.Submitter = name }}
}

// Deadline cancels a workflow that has not ended this long after its submit.
func Deadline(d time.Duration) Option {
	return detectorOption("Deadline", func(x *messages.Detector) { x.Deadline = durationpb.New(d) })
}

// CancelFile cancels a workflow when a file appears on the leader's file system.
func CancelFile(path string) Option {
	return detectorOption("CancelFile", func(x *messages.Detector) { x.File = path })
}

// PollEvery is how often a workflow's deadline, file and detector are checked. The default is a second.
func PollEvery(d time.Duration) Option {
	return detectorOption("PollEvery", func(x *messages.Detector) { x.Interval = durationpb.New(d) })
}

// CPUs is how many cores a job takes. The default is one, or all that a worker has if that is less. A function
// that mostly waits takes 0, and a worker then runs up to its Slots of them at once.
func CPUs(n float64) Option { return needOption("CPUs", func(x *messages.Needs) { x.Cpus = &n }) }

// Memory is how many bytes of a worker's memory are set aside for a job.
func Memory(bytes int64) Option {
	return needOption("Memory", func(x *messages.Needs) { x.Memory, x.MemoryLadder = &bytes, nil })
}

// MemoryLadder is [Memory] with rising sizes, in bytes. A command that uses more than it was given is stopped, and runs again
// with the next size at no charge to its retries. Past the last it has failed.
func MemoryLadder(first int64, larger ...int64) Option {
	larger = slices.Clone(larger)
	return forCommands(needOption("MemoryLadder", func(x *messages.Needs) {
		x.Memory, x.MemoryLadder = &first, larger
		if len(larger) == 0 {
			x.EnforceMemory = new(true)
		}
	}))
}

// EnforceMemory stops a command that uses more than its [Memory], as a failure.
func EnforceMemory() Option {
	return forCommands(needOption("EnforceMemory", func(x *messages.Needs) { x.EnforceMemory = new(true) }))
}

// GPUs is how many GPUs a job takes: a whole number, or a fraction of one.
func GPUs(n float64) Option { return needOption("GPUs", func(x *messages.Needs) { x.Gpus = &n }) }

// Where runs a job only on a worker with this label.
func Where(key, value string) Option {
	return needOption("Where", func(x *messages.Needs) { put(&x.Where, key, value) })
}

// Retries is how often a job that fails is tried again. Losing its worker uses none of them.
func Retries(n int) Option {
	return stepOption("Retries", func(s *messages.Step) { s.Retries = small(n) })
}

// Timeout stops an attempt that has run this long, as a failure.
func Timeout(d time.Duration) Option {
	return stepOption("Timeout", func(s *messages.Step) { s.Timeout = durationpb.New(d) })
}

// KillAfter is how long a command has from TERM to KILL, and how long a function that is told to
// stop is waited for. The default is ten seconds.
func KillAfter(d time.Duration) Option {
	return stepOption("KillAfter", func(s *messages.Step) { s.KillAfter = durationpb.New(d) })
}

// Linger is how long the processes that a command leaves running are given to finish. The default is two seconds.
func Linger(d time.Duration) Option {
	return forCommands(stepOption("Linger", func(s *messages.Step) { s.Linger = durationpb.New(d) }))
}

// MaxFails starts no more jobs of a step once this many have failed.
func MaxFails(n int) Option {
	return stepOption("MaxFails", func(s *messages.Step) { s.MaxFails = int64(n) })
}

// MaxParallel runs at most this many jobs of a step at once.
func MaxParallel(n int) Option {
	return stepOption("MaxParallel", func(s *messages.Step) { s.MaxParallel = small(n) })
}

// Priority puts a step before those of its workflow with a lower one.
func Priority(n int) Option {
	return stepOption("Priority", func(s *messages.Step) { s.Priority = small(n) })
}

// Estimate is how long a job is expected to take. Placement goes by it, and so does the testkit.
func Estimate(d time.Duration) Option {
	return stepOption("Estimate", func(s *messages.Step) { s.Estimate = durationpb.New(d) })
}

// Exclusive keeps two attempts of one command from ever running at once.
func Exclusive() Option {
	return stepOption("Exclusive", func(s *messages.Step) { s.Exclusive = true })
}

// Dir is a command's working directory on its worker. The default is the worker's own.
func Dir(path string) Option {
	return forCommands(stepOption("Dir", func(s *messages.Step) { s.Cwd = path }))
}

// Env adds a variable to a command's environment.
func Env(name, value string) Option {
	return forCommands(stepOption("Env", func(s *messages.Step) { put(&s.Env, name, value) }))
}

// ExpandedEnv is like [Env], but the worker replaces $NAME, ${NAME}, ${NAME:-text} and ${NAME:+text} in the value from the
// environment that the job would otherwise have. $$ is a dollar sign. The job does not start where $NAME is not set.
func ExpandedEnv(name, value string) Option {
	return forCommands(stepOption("ExpandedEnv", func(s *messages.Step) { put(&s.ExpandedEnv, name, value) }))
}

// Items runs a command once for each value, with the placeholders of "muster run". Several give their product.
func Items(values ...string) Option {
	values = slices.Clone(values)
	return forCommands(stepOption("Items", func(s *messages.Step) {
		ensure(&s.Each).Sources = append(s.Each.GetSources(), &messages.Source{Values: values})
	}))
}

// ItemsPerJob gives each job of a command n of its items, and the last job what is left.
func ItemsPerJob(n int) Option {
	return forCommands(stepOption("ItemsPerJob", func(s *messages.Step) { s.ItemsPerJob = small(n) }))
}

// Inputs declares files that a command reads, so that a change in one of them runs it again. Each is a path or a
// pattern, with placeholders, and one that ends in a slash is a folder. A file that the command names needs no declaring.
func Inputs(paths ...string) Option {
	paths = slices.Clone(paths)
	return forCommands(stepOption("Inputs", func(s *messages.Step) { s.Inputs = append(s.Inputs, paths...) }))
}

// Outputs declares the files that each job of a command makes. A job whose outputs are up to date is reused, and does not
// run. Each is a path with placeholders, and one that ends in a slash is a folder.
func Outputs(paths ...string) Option {
	paths = slices.Clone(paths)
	return forCommands(stepOption("Outputs", func(s *messages.Step) {
		for _, path := range paths {
			s.Outputs = append(s.Outputs, &messages.Output{Path: path})
		}
	}))
}

// NamedOutput is like [Outputs], and makes {name} a placeholder for the path, in this step and in those that follow it. In
// a step that is [After] this one, or [AfterAny], {name} stands for the files of all its jobs that succeeded.
func NamedOutput(name, path string) Option {
	return forCommands(stepOption("NamedOutput", func(s *messages.Step) {
		s.Outputs = append(s.Outputs, &messages.Output{Name: name, Path: path})
	}))
}

// Rerun runs a command's jobs even if their outputs are up to date.
func Rerun() Option {
	return forCommands(stepOption("Rerun", func(s *messages.Step) { s.Rerun = true }))
}

// ForEach runs a command once for each element of another step's result.
func ForEach[T any](items Step[[]T]) Option { return forCommands(eachOf("ForEach", items)) }

func eachOf(option string, items AnyStep) Option {
	return linkOption(option, []AnyStep{items}, func(s *messages.Step, name string) { ensure(&s.Each).From = name })
}

// Follow gives a command the items of these steps, which must all have the same. Each job starts once its item has
// succeeded in them, and is skipped if it has not.
func Follow(steps ...AnyStep) Option { return forCommands(follow(steps...)) }

func follow(steps ...AnyStep) Option {
	if len(steps) == 0 {
		return Option{err: invalid("Follow needs a step to follow")}
	}
	return linkOption("Follow", steps, func(s *messages.Step, name string) { ensure(&s.Each).Follow = append(s.Each.GetFollow(), name) })
}

// Stdin gives a command the results of other steps as its standard input.
func Stdin(steps ...AnyStep) Option { return forCommands(gather("Stdin", steps...)) }

func gather(option string, steps ...AnyStep) Option {
	return linkOption(option, steps, func(s *messages.Step, name string) { s.Gather = append(s.Gather, name) })
}

// StdinAny is [Stdin] for the jobs that succeeded, once these steps have ended in any way. The command is skipped if
// none did, and runs again if a retry adds to them.
func StdinAny(steps ...AnyStep) Option { return forCommands(gatherAny("StdinAny", steps...)) }

func gatherAny(option string, steps ...AnyStep) Option {
	return linkOption(option, steps, func(s *messages.Step, name string) { s.GatherAny = append(s.GatherAny, name) })
}

// After starts a step when these have succeeded. It is skipped if one of them does not.
func After(steps ...AnyStep) Option {
	return linkOption("After", steps, func(s *messages.Step, name string) { s.After = append(s.After, name) })
}

// AfterAny starts a step when these have ended, however they did.
func AfterAny(steps ...AnyStep) Option {
	return linkOption("AfterAny", steps, func(s *messages.Step, name string) { s.AfterAny = append(s.AfterAny, name) })
}

func linkOption(name string, steps []AnyStep, link func(*messages.Step, string)) Option {
	return Option{name: name, uses: steps, step: func(s *messages.Step) {
		for _, step := range steps {
			link(s, step.Name())
		}
	}}
}

// Gang runs a command as a gang of this size, with RANK, WORLD_SIZE and MASTER_ADDR set.
func Gang(size int) Option {
	return forCommands(gangOption("Gang", func(g *messages.Gang) { g.Size = small(size) }))
}

// Torchrun gives the members of a [Gang] the environment that torchrun would, and shows each all of the gang's GPUs on its worker.
func Torchrun() Option {
	return forCommands(gangOption("Torchrun", func(g *messages.Gang) { g.Torchrun = true }))
}

// Master gives a gang's master needs of its own, from [CPUs], [Memory], [GPUs] and [Where].
func Master(needs ...Option) Option {
	master, err := needsOf("Master", needs)
	if err != nil {
		return Option{err: err}
	}
	return gangOption("Master", func(g *messages.Gang) { g.Master = &messages.Candidate{Needs: master} })
}

// needsOf collects the needs that the options set. It refuses an option that sets anything else, with an error that
// names taker.
func needsOf(taker string, options []Option) (*messages.Needs, error) {
	var step messages.Step
	for _, option := range options {
		if !option.isNeed {
			return nil, invalid("%s takes only CPUs, Memory, GPUs and Where", taker)
		}
		option.step(&step)
	}
	return step.Needs, nil
}

// AllowedFailures fails a gang that loses more than n members at once. By default any number may be lost.
func AllowedFailures(n int) Option {
	return gangOption("AllowedFailures", func(g *messages.Gang) { g.AllowedFailures = new(small(n)) })
}

// Restarts is how often a gang recovers from lost members. The default is ten.
func Restarts(n int) Option {
	return gangOption("Restarts", func(g *messages.Gang) { g.Restarts = new(small(n)) })
}

// Spread gives each member of a gang a worker of its own.
func Spread() Option { return gangOption("Spread", func(g *messages.Gang) { g.Spread = true }) }

// small converts n to an int32. It saturates instead of wrapping, so that a number that is too large is still refused
// as out of range.
func small(n int) int32 { return int32(min(max(n, -1<<31), 1<<31-1)) }

package testkit

import (
	"time"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// Option sets up a [Pool].
type Option func(*setup)

type setup struct {
	workers       int
	machine       Machine
	machines      []Machine
	takes         time.Duration
	commands      func(Command) Exit
	settings      *messages.Settings
	latency, disk time.Duration
	onAttempt     func(*messages.JobEvent)
	handlers      []cluster.Handler
	builders      []func() []cluster.Handler
	middleware    []cluster.Middleware
	skipJobChecks bool
	shared        *Disk
	submitter     *Disk
	fileRate      int64
}

// Machine is a simulated worker's machine.
type Machine struct {
	// Name defaults to w1, w2 and so on.
	Name string
	// CPUs defaults to 1, and Memory, in bytes, to 64 GiB.
	CPUs   float64
	Memory int64
	GPUs   int
	// MIGInstances is how many of the GPUs, from the first, are parts of a split card.
	MIGInstances int
	Labels       map[string]string
	// Env is the worker's own environment, from which a step's expanded variables take their values.
	Env map[string]string
	// Slots is the most jobs that it runs at once. It defaults to 2,048.
	Slots int
	// Funcs are what this worker has beyond the pool's [Funcs].
	Funcs []cluster.Handler
	// Lacks makes it a worker of an older release. It names the features, such as "linger", that it does not announce.
	Lacks []string
	// IdleTimeout and TimeLimit are those of [cluster.WorkerConfig]. They count from each start of the worker.
	IdleTimeout, TimeLimit time.Duration
	// RestartAfter is how long after it has ended at one of those it starts again, as in a new allocation. If that is zero it
	// stays away until [Worker.Start].
	RestartAfter time.Duration
}

// Command is an attempt of a command that a simulated worker is about to run.
type Command struct {
	Args  []string
	Stdin []byte
	// Env is what Muster adds to the worker's environment, as NAME=VALUE.
	Env      []string
	Workflow int64
	Step     string
	Index    int64
	Attempt  int
	Worker   *Worker
	Cwd      string
	// Inputs and Outputs are its files as it names them. On a [SharedDisk], Inputs includes those that it did not declare.
	// For a staged command it is all that its folder holds.
	Inputs, Outputs []string
	// Program is zero unless the step is resident. It then numbers the process that is handed this job, and Stdin is the job's input.
	// StartsProgram says that the process is started for this job, which should then take as much longer as starting does.
	Program       int
	StartsProgram bool

	execution *execution
}

// Read gives the content of a file as the command would find it, and reports whether there is one. A relative path starts at
// its working directory, which for a staged command is in a folder that holds only its inputs.
func (c Command) Read(name string) (content string, exists bool) {
	if c.execution == nil || c.execution.disk() == nil {
		return "", false
	}
	return c.execution.disk().Read(c.execution.absolute(name))
}

// Exit is what a simulated command does.
type Exit struct {
	// After is how long it runs. Zero means as long as [JobsTake] says; see also [Forever].
	After          time.Duration
	Code           int
	Stdout, Stderr string
	// IgnoresTerm makes it run on, when it is stopped, until its kill_after has passed.
	IgnoresTerm bool
	// NoDirectory and NoProgram make it fail at once without starting, as on a machine that lacks its
	// working directory or its program. The other fields are then ignored.
	NoDirectory, NoProgram bool
	// Leftover, if set, is a process that it leaves running when it exits.
	Leftover *Leftover
	// Writes is the files that it makes on a [SharedDisk] or, if it is staged, in its folder. Each is half written until it
	// exits. If Writes is nil, it makes its outputs, with content that depends on its arguments and inputs.
	Writes *Writes
	// Memory is the most bytes that it uses. If its step allows fewer, it runs out of memory just before it would have exited.
	Memory int64
	// Answer is the result of a job of a resident step, whose Stdout is only its log.
	Answer string
	// Crashes makes a resident program exit with Code in place of answering, so that the next job starts another.
	Crashes bool
}

// Writes holds the content of files, by their paths.
type Writes map[string]string

// Leftover is a process that outlasts its command. It is ended if it outlasts the step's linger or timeout too.
type Leftover struct {
	Program string
	// After is how long it runs on once the command has exited; see also [Forever].
	After time.Duration
	// Stdout is what it prints if it gets to finish.
	Stdout string
}

// Workers gives the pool n workers, with one CPU each unless [Like] says otherwise. With neither
// this nor [Machines], a pool has one.
func Workers(n int) Option { return func(s *setup) { s.workers = n } }

// Like describes the machine of each of the [Workers].
func Like(machine Machine) Option { return func(s *setup) { s.machine = machine } }

// Machines gives the pool one worker for each machine.
func Machines(machines ...Machine) Option {
	return func(s *setup) { s.machines = append(s.machines, machines...) }
}

// JobsTake is how long a job runs whose step has no estimate. A function is called at the end of that time.
func JobsTake(d time.Duration) Option { return func(s *setup) { s.takes = d } }

// Commands decides what each command does, as none is really run. By default all succeed and print nothing.
func Commands(run func(Command) Exit) Option { return func(s *setup) { s.commands = run } }

// Settings sets what the flags of "muster node" set.
func Settings(settings *messages.Settings) Option { return func(s *setup) { s.settings = settings } }

// Latency is how long a frame and a commit take on average. The defaults are 1 ms and 2 ms.
func Latency(network, disk time.Duration) Option {
	return func(s *setup) { s.latency, s.disk = network, disk }
}

// OnAttempt calls f as the start or the end of each attempt is committed.
func OnAttempt(f func(*messages.JobEvent)) Option { return func(s *setup) { s.onAttempt = f } }

// SkipJobChecks is for measuring a very large pool, not for testing. The promises about single jobs are not checked,
// which saves remembering every one of them, and [OnAttempt] is not called.
func SkipJobChecks() Option { return func(s *setup) { s.skipJobChecks = true } }

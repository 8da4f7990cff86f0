package workflowfile

import (
	"math"

	"github.com/muster/muster/cmd/muster/internal/units"
	"github.com/muster/muster/messages"
)

// A step is an entry of steps while it is read.
type step struct {
	*messages.Step
	// own is the step's command and needs, which are the keys of a candidate.
	own *messages.Candidate
	// each is read last, since what a pattern gives depends on cwd.
	each field
	env  variables
}

var candidateKeys = keys[*messages.Candidate]{
	"run":    func(d *decoder, c *messages.Candidate, f field) { c.Run = d.arguments(f) },
	"shell":  func(d *decoder, c *messages.Candidate, f field) { c.Shell = d.script(f) },
	"bash":   func(d *decoder, c *messages.Candidate, f field) { c.Bash = d.script(f) },
	"cpus":   func(d *decoder, c *messages.Candidate, f field) { needsOf(c).Cpus = d.amount(f) },
	"memory": (*decoder).memory,
	"gpus":   func(d *decoder, c *messages.Candidate, f field) { needsOf(c).Gpus = d.amount(f) },
	"where":  func(d *decoder, c *messages.Candidate, f field) { needsOf(c).Where = d.textMap(f) },

	"enforce_memory": func(d *decoder, c *messages.Candidate, f field) { needsOf(c).EnforceMemory = new(d.boolean(f)) },
}

var stepKeys = withCandidateKeys(keys[*step]{
	"name":         func(d *decoder, s *step, f field) { s.Name = d.text(f) },
	"each":         func(_ *decoder, s *step, f field) { s.each = f },
	"after":        func(d *decoder, s *step, f field) { s.After = d.stepNames(f) },
	"after_any":    func(d *decoder, s *step, f field) { s.AfterAny = d.stepNames(f) },
	"gather":       func(d *decoder, s *step, f field) { s.Gather = d.stepNames(f) },
	"gather_any":   func(d *decoder, s *step, f field) { s.GatherAny = d.stepNames(f) },
	"inputs":       func(d *decoder, s *step, f field) { s.Inputs = d.inputs(f) },
	"outputs":      func(d *decoder, s *step, f field) { s.Outputs = d.outputs(f) },
	"candidates":   func(d *decoder, s *step, f field) { s.Candidates = d.candidates(f) },
	"gang":         func(d *decoder, s *step, f field) { s.Gang = d.gang(f) },
	"retries":      func(d *decoder, s *step, f field) { s.Retries = d.integer(f, 0) },
	"retry_delay":  func(d *decoder, s *step, f field) { s.RetryDelay = d.retryDelay(f) },
	"timeout":      func(d *decoder, s *step, f field) { s.Timeout = d.duration(f) },
	"kill_after":   func(d *decoder, s *step, f field) { s.KillAfter = d.duration(f) },
	"linger":       func(d *decoder, s *step, f field) { s.Linger = d.duration(f) },
	"max_fails":    func(d *decoder, s *step, f field) { s.MaxFails, s.MaxFailsPercent = d.maxFails(f) },
	"exclusive":    func(d *decoder, s *step, f field) { s.Exclusive = d.boolean(f) },
	"resident":     func(d *decoder, s *step, f field) { s.Resident = d.boolean(f) },
	"max_parallel": func(d *decoder, s *step, f field) { s.MaxParallel = d.integer(f, 0) },
	"limits":       func(d *decoder, s *step, f field) { s.Limits = d.limits(f) },
	"rates":        func(d *decoder, s *step, f field) { s.Rates = d.rates(f) },
	"cwd":          func(d *decoder, s *step, f field) { s.Cwd = d.absolutePath(f) },
	"env":          func(d *decoder, s *step, f field) { s.env = d.variables(f) },
	"priority":     func(d *decoder, s *step, f field) { s.Priority = d.integer(f, math.MinInt32) },
	"estimate":     func(d *decoder, s *step, f field) { s.Estimate = d.duration(f) },

	"items_per_job": func(d *decoder, s *step, f field) { s.ItemsPerJob = d.integer(f, 1) },
})

func withCandidateKeys(k keys[*step]) keys[*step] {
	for key, set := range candidateKeys {
		k[key] = func(d *decoder, s *step, f field) { set(d, s.own, f) }
	}
	return k
}

func needsOf(c *messages.Candidate) *messages.Needs {
	if c.Needs == nil {
		c.Needs = &messages.Needs{}
	}
	return c.Needs
}

func (d *decoder) step(f field, defaults *workflow) (*messages.Step, position) {
	fields := d.mapping(f, "a mapping, like {name: hello, run: [echo, hello]}")
	s := &step{Step: &messages.Step{Cwd: defaults.cwd}, own: &messages.Candidate{}}
	stepKeys.apply(d, s, "a step", fields)
	s.Run, s.Shell, s.Bash, s.Needs = s.own.Run, s.own.Shell, s.own.Bash, s.own.Needs
	if s.Name == "" {
		d.failAt(f.line, "the step has no name; give it one with the key name")
	}
	if s.each.Node != nil {
		s.Each = d.each(s.each, s.Cwd)
	}
	d.setEnv(s.Step, s.env, defaults.env)
	if d.expanded > maxExpanded {
		d.failExpanded(f.Node)
	}
	return s.Step, positionOf(f.line, fields)
}

func (d *decoder) candidates(f field) []*messages.Candidate {
	var candidates []*messages.Candidate
	for _, entry := range d.list(f, "a list, like [{gpus: 1}, {cpus: 8}]") {
		candidates = append(candidates, d.candidate(entry, "a candidate"))
	}
	return candidates
}

func (d *decoder) candidate(f field, owner string) *messages.Candidate {
	candidate := &messages.Candidate{}
	candidateKeys.apply(d, candidate, owner, d.mapping(f, "a mapping, like {cpus: 8}"))
	return candidate
}

func (d *decoder) maxFails(f field) (count int64, percent float64) {
	count, percent, err := units.ParseMaxFails(d.scalar(f, "a number like 3, or a share like 10%"))
	d.check(f, err)
	return count, percent
}

package testkit_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/actors/testdata/seeds"
	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

// stage is a step of a random pipeline. Its jobs read its script, and what its parent made.
type stage struct {
	name   string
	parent *stage
	// edge is how it depends on its parent: "follow", "after" or "after_any".
	edge    string
	perItem bool
	// usesName says that its command names its parent's outputs. Otherwise it reads them unannounced.
	usesName   bool
	flag, mode int
	memory     int64
}

// pipeline is a random project, and all that its user has typed.
type pipeline struct {
	random  *rand.Rand
	stages  []*stage
	rows    []string
	sources map[string]string
	serial  int
}

func newPipeline(random *rand.Rand) *pipeline {
	p := &pipeline{random: random, sources: map[string]string{}}
	for range 1 + random.IntN(4) {
		p.addRow()
	}
	for range 2 + random.IntN(4) {
		p.addStage()
	}
	return p
}

func (p *pipeline) fresh(kind string) string {
	p.serial++
	return fmt.Sprint(kind, p.serial)
}

func (p *pipeline) addRow() {
	row := p.fresh("row")
	p.rows = slices.Insert(p.rows, p.random.IntN(len(p.rows)+1), row)
	p.sources["data/"+row] = p.fresh("data")
}

func (p *pipeline) addStage() {
	s := &stage{name: p.fresh("step"), perItem: true}
	if len(p.stages) > 0 {
		s.parent = pick(p.random, p.stages)
		s.edge = pick(p.random, []string{"follow", "follow", "after", "after_any"})
		if s.edge == "follow" && !s.parent.perItem {
			s.edge = "after"
		}
		s.perItem = s.edge == "follow" || p.random.IntN(3) == 0
		s.usesName = s.edge == "after_any" || p.random.IntN(2) == 0
	}
	p.stages = append(p.stages, s)
	p.sources[s.name+".sh"] = p.fresh("script")
}

func pick[T any](random *rand.Rand, list []T) T { return list[random.IntN(len(list))] }

func (s *stage) output(row string) string {
	if s.perItem {
		return "out/" + s.name + "/" + row
	}
	return "out/" + s.name + ".all"
}

func (p *pipeline) workflow() *messages.Workflow {
	w := &messages.Workflow{Name: "pipeline"}
	for _, s := range p.stages {
		step := &messages.Step{
			Name: s.name, Cwd: "/project", Run: []string{"./" + s.name + ".sh", fmt.Sprint("--flag=", s.flag), "{" + s.name + "}"},
			Outputs: []*messages.Output{{Name: s.name, Path: s.output("{row}")}}, Env: map[string]string{"MODE": fmt.Sprint(s.mode)},
		}
		if s.memory > 0 {
			step.Needs = &messages.Needs{Memory: &s.memory}
		}
		if s.perItem {
			step.Each = &messages.Each{Sources: []*messages.Source{{Columns: []string{"row"}, Values: slices.Clone(p.rows)}}}
		}
		switch s.edge {
		case "":
			step.Run = append(step.Run, "data/{row}")
		case "follow":
			step.Each = &messages.Each{Follow: []string{s.parent.name}}
		case "after":
			step.After = []string{s.parent.name}
		case "after_any":
			step.AfterAny = []string{s.parent.name}
		}
		if s.usesName {
			step.Run = append(step.Run, "{"+s.parent.name+"}")
		}
		w.Steps = append(w.Steps, step)
	}
	return w
}

// edit makes one random change, and gives the content of a file that the user has put among the outputs, if any.
func (p *pipeline) edit(sim *testkit.Sim, disk *testkit.Disk) (precious string) {
	s, row := pick(p.random, p.stages), pick(p.random, p.rows)
	kind := pick(p.random, []string{
		"nothing", "script", "data", "corrupt", "flag", "env", "needs", "add a row", "remove a row", "reorder", "add a step", "delete an output", "edit an output",
	})
	sim.Logf("edit: %s, at %s and %s", kind, s.name, row)
	switch kind {
	case "script":
		p.sources[s.name+".sh"] = p.fresh("script")
	case "data":
		p.sources["data/"+row] = p.fresh("data")
	case "corrupt":
		p.sources["data/"+row] = "corrupt"
	case "flag":
		s.flag ^= 1
	case "env":
		s.mode ^= 1
	case "needs":
		s.memory ^= 1 << 30
	case "add a row":
		p.addRow()
	case "remove a row":
		if len(p.rows) > 1 {
			p.rows = slices.DeleteFunc(p.rows, func(r string) bool { return r == row })
		}
	case "reorder":
		p.random.Shuffle(len(p.rows), func(i, j int) { p.rows[i], p.rows[j] = p.rows[j], p.rows[i] })
	case "add a step":
		p.addStage()
	case "delete an output":
		disk.Remove("/project/" + s.output(row))
	case "edit an output":
		precious = p.fresh("by hand")
		disk.Write("/project/"+s.output(row), precious)
	}
	return precious
}

// given describes all that a job depends on, as the manual's rule for reuse lists it.
func (p *pipeline) given(disk *testkit.Disk, c testkit.Command) string {
	return p.givenBy(c, func(name string) (string, bool) { return disk.Read("/project/" + name) })
}

func (p *pipeline) givenBy(c testkit.Command, read func(name string) (string, bool)) string {
	s := p.stages[slices.IndexFunc(p.stages, func(s *stage) bool { return s.name == c.Step })]
	reads := slices.Concat(c.Args[:1], c.Args[3:])
	switch {
	case s.edge == "follow":
		reads = append(reads, s.parent.output(c.Outputs[0][strings.LastIndex(c.Outputs[0], "/")+1:]))
	case s.edge == "after" && !s.usesName:
		for _, row := range slices.Sorted(slices.Values(p.rows)) {
			reads = append(reads, s.parent.output(row))
		}
	}
	text := fmt.Sprint(c.Args, s.mode)
	for _, name := range slices.Compact(reads) {
		content, _ := read(name)
		text += fmt.Sprintf(" %s=%q", name, content)
	}
	return text
}

// run runs the pipeline to its end, and gives the outputs of the jobs that succeeded.
func (p *pipeline) run(sim *testkit.Sim, disk *testkit.Disk, chaos bool, started func(output, given string)) (made map[string]string, troubled bool) {
	// Writing every source again is a touch of those that have not changed.
	for _, name := range slices.Sorted(maps.Keys(p.sources)) {
		disk.Write("/project/"+name, p.sources[name])
	}
	pool := sim.Cluster(testkit.Workers(2), testkit.SharedDisk(disk), testkit.JobsTake(time.Second), testkit.Commands(func(c testkit.Command) testkit.Exit {
		given := p.given(disk, c)
		started(c.Outputs[0], given)
		// There are few possible contents, so a job often makes the same bytes again.
		exit := testkit.Exit{Writes: &testkit.Writes{c.Outputs[0]: fmt.Sprint("content ", sha256.Sum256([]byte(given))[0]%4)}}
		if strings.Contains(given, "corrupt") {
			exit.Code = 1
		}
		return exit
	}))
	if chaos {
		pool.Chaos(6 * time.Second)
	}
	submitted, err := cluster.Submit(sim.Context(), pool, &messages.SubmitRequest{Workflow: p.workflow()})
	require.NoError(sim, err)
	ref := &messages.WorkflowRef{Id: submitted.Id}
	require.NoError(sim, cluster.Watch(sim.Context(), pool, &messages.WatchRequest{Workflow: ref}, nil, func(*messages.WatchResponse) error { return nil }))
	pool.Heal()
	sim.Await("given-up attempts to end", func() bool { return pool.Worker(0).Running()+pool.Worker(1).Running() == 0 })

	jobs, err := messages.Call(sim.Context(), pool, &messages.ListJobsRequest{Workflow: ref, PageSize: 1000})
	require.NoError(sim, err)
	made = map[string]string{}
	for _, job := range jobs.Jobs {
		s := p.stages[slices.IndexFunc(p.stages, func(s *stage) bool { return s.name == job.Step })]
		output := s.output(p.rows[min(int(job.Index), len(p.rows))-1])
		if job.State == messages.State_STATE_SUCCEEDED {
			made[output], _ = disk.Read("/project/" + output)
		}
		if job.State == messages.State_STATE_FAILED && job.Error != "exit status 1" {
			require.Contains(sim, job.Error, "lost its worker")
			troubled = true
		}
	}
	return made, troubled
}

func TestAfterAnyEditAPipelineGivesWhatARunFromNothingDoesAndRunsNoMore(t *testing.T) {
	type success struct{ given, content string }
	ran, reused := 0, 0
	testkit.Explore(t, seeds.Count(40), func(sim *testkit.Sim) {
		p, disk := newPipeline(sim.Rand()), sim.NewDisk()
		successes := map[string]success{}
		var precious []string
		for range 6 {
			before := map[string]string{}
			for output := range successes {
				before[output], _ = disk.Read("/project/" + output)
			}
			givens := map[string]string{}
			made, troubled := p.run(sim, disk, sim.Rand().IntN(3) == 0, func(output, given string) {
				require.NotEqual(sim, success{given, before[output]}, successes[output], "the job of %s could have been reused", output)
				delete(successes, output)
				givens[output] = given
			})
			for output, content := range made {
				if given, started := givens[output]; started {
					successes[output] = success{given, content}
					ran++
				} else {
					reused++
				}
			}

			if fromNothing, _ := p.run(sim, sim.NewDisk(), false, func(string, string) {}); !troubled {
				require.Equal(sim, fromNothing, made)
			}
			var contents []string
			for _, name := range disk.Files("/project/out") {
				content, _ := disk.Read(name)
				contents = append(contents, content)
			}
			require.Subset(sim, contents, precious, "a file of the user's was destroyed")

			sim.Advance(time.Millisecond)
			if content := p.edit(sim, disk); content != "" {
				precious = append(precious, content)
			}
			// The user may have replaced or deleted a file of their own.
			precious = slices.DeleteFunc(precious, func(content string) bool {
				return !slices.ContainsFunc(disk.Files("/project/out"), func(name string) bool {
					found, _ := disk.Read(name)
					return found == content
				})
			})
		}
	})
	t.Logf("%d jobs ran and %d were reused", ran, reused)
	require.Positive(t, reused)
}

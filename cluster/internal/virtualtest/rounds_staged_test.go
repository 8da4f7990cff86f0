package virtualtest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// shortLease lets spare files be removed among the faults. It is shorter than some outages, which a real one is not, so a round
// that takes longer may rightly lose files. Half of the schedules keep the real lease, under which no round has that excuse.
const shortLease = 8 * time.Second

// stagedLoad edits and runs one staged pipeline, and forgets half of its runs.
type stagedLoad struct {
	*sideLoads
	project string
	// disksWereSound reports whether no disk has failed since a time.
	disksWereSound func(since time.Time) bool

	// The first part is new in every round, and the second in some.
	parts [2]parcel
	// signed is the output for the second part, or nil if no run is known to have made it. held says that a kept run has it.
	signed parcel
	held   bool
	// needed has the files of the kept runs, and spare those that nothing needs.
	needed, spare []parcel
}

// concatenate is the command of the pipeline's jobs. It writes its first argument from the others, after the attempt's id if it signs.
func concatenate(a *wire.Assignment, args []string, dir string) error {
	var made []byte
	if args[0] == "sign" {
		made = fmt.Appendln(nil, a.Attempt)
	}
	for _, name := range args[2:] {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		made = append(made, content...)
	}
	time.Sleep(200 * time.Millisecond)
	return os.WriteFile(filepath.Join(dir, args[1]), made, 0o600)
}

func (l *stagedLoad) submit(ctx context.Context) (*cluster.Run, error) {
	for i, part := range l.parts {
		if err := os.WriteFile(filepath.Join(l.project, fmt.Sprint("part-", i+1)), part, 0o600); err != nil {
			return nil, err
		}
	}
	pipeline := cluster.NewWorkflow("staged")
	sign := pipeline.Command([]string{"sign", "{signed}", "part-{}"}, cluster.Dir(l.project), cluster.Items("1", "2"), cluster.NamedOutput("signed", "signed-{}"))
	pipeline.Command([]string{"join", "joined", "{signed}"}, cluster.Dir(l.project), cluster.After(sign), cluster.Outputs("joined"))
	return pipeline.Submit(ctx, l.client, cluster.Stage())
}

func (l *stagedLoad) edit(random *rand.Rand) {
	content := func() parcel {
		return fmt.Append(noise(pick(random, 100, 5000, 100_000)), random.Uint64())
	}
	l.parts[0] = content()
	if l.signed == nil || random.IntN(4) == 0 {
		l.parts[1], l.signed, l.held = content(), nil, false
	}
}

// run reports whether a job was reused.
func (l *stagedLoad) run(ctx context.Context, random *rand.Rand) (bool, error) {
	l.edit(random)
	began := time.Now()
	run, err := l.submit(ctx)
	if err == nil {
		err = run.Wait(ctx)
	}
	if err == nil {
		err = run.Fetch(ctx, l.project)
	}
	if err != nil {
		l.signed = nil
		outlastedLease := l.FileLease == shortLease && time.Since(began) > shortLease
		if ctx.Err() == nil && (outlastedLease || !l.disksWereSound(began)) {
			l.Logger("staged").Info("a setback", "error", err)
			return false, nil
		}
		return false, err
	}
	jobs, err := l.jobsOf(ctx, run)
	if err != nil {
		return false, err
	}
	outputs, err := l.checkOutputs(jobs)
	if err != nil {
		return false, fmt.Errorf("workflow %d: %w", run.ID(), err)
	}
	l.signed = outputs[1]
	if random.IntN(2) == 0 {
		l.held = true
		l.needed = slices.Concat(l.needed, l.parts[:], outputs)
		return jobs[1].Reused, nil
	}
	_, err = messages.Call(ctx, l.client, &messages.ForgetRequest{Id: run.ID()})
	// A call that is repeated may find that its first try has taken effect.
	if err != nil && messages.CodeOf(err) != messages.Refusal_CODE_NOT_FOUND {
		return false, err
	}
	l.spare = append(l.spare, l.parts[0], outputs[0], outputs[2])
	return jobs[1].Reused, nil
}

// checkOutputs compares what was fetched with what the accepted attempts must have made, and gives that.
func (l *stagedLoad) checkOutputs(jobs []*messages.Job) (outputs []parcel, err error) {
	if jobs[0].Reused || jobs[2].Reused || jobs[1].Reused && l.signed == nil {
		return nil, fmt.Errorf("a job was reused after an edit: %v", jobs)
	}
	if l.held && !jobs[1].Reused {
		return nil, fmt.Errorf("a job ran though a kept workflow has its output: %v", jobs[1])
	}
	for i, job := range jobs[:2] {
		if job.Reused {
			outputs = append(outputs, l.signed)
		} else {
			outputs = append(outputs, append(fmt.Appendln(nil, job.Attempts[len(job.Attempts)-1].Id), l.parts[i]...))
		}
	}
	outputs = append(outputs, slices.Concat(outputs...))
	for i, name := range []string{"signed-1", "signed-2", "joined"} {
		if got, _ := os.ReadFile(filepath.Join(l.project, name)); !bytes.Equal(got, outputs[i]) {
			return nil, fmt.Errorf("%s is not what the accepted attempts make: it starts with %.20q", name, got)
		}
	}
	return outputs, nil
}

// abandonAFile gives the sweep something to remove, whatever becomes of the rounds.
func (l *stagedLoad) abandonAFile() {
	abandoned := parcel("never submitted")
	require.NoError(l.T, abandoned.push(l.World, l.client))
	l.spare = append(l.spare, abandoned)
}

// requireSwept waits until every server has all the files of the kept runs and, under the short lease, none of the spare ones.
func (l *stagedLoad) requireSwept() {
	l.T.Helper()
	if l.FileLease == shortLease {
		l.Within(2*time.Minute, "the spare files are removed", func() bool {
			return !slices.ContainsFunc(l.Servers, func(s *Server) bool { return slices.ContainsFunc(l.spare, s.holds) })
		})
	}
	l.Within(time.Minute, "every server has the files of the kept workflows", func() bool {
		return !slices.ContainsFunc(l.Servers, func(s *Server) bool {
			return slices.ContainsFunc(l.needed, func(p parcel) bool { return !s.holds(p) })
		})
	})
}

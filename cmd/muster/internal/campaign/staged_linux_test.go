package campaign

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

const (
	stagedItems = 4
	// modelBytes is enough to guide placement. Each run adds its new parts three times over to the servers' disks, which are memory.
	modelBytes, partBytes = 2 << 20, 50_000
)

// stagedLoad edits and runs one staged pipeline, and checks the outputs that it fetches.
type stagedLoad struct {
	*sideLoads
	// versions has the seed of each part's content.
	versions [stagedItems]uint64
	// signatures names the attempt that signed each part. It is empty for a part that no run is known to have signed.
	signatures [stagedItems]string
	setbacks   []setback
}

// setback is a pipeline that was refused, or did not succeed. A store that has no room or cannot write is right to cause one.
type setback struct {
	from, to time.Time
	err      error
}

func (l *stagedLoad) checkSetbacks(faults []*fault) {
	for _, s := range l.setbacks {
		excused := slices.ContainsFunc(faults, func(f *fault) bool {
			return slices.Contains(diskKinds, f.kind) && f.start.Before(s.to) && f.end.Add(heartbeatTimeout).After(s.from)
		})
		assert.True(l.t, excused, "a staged pipeline failed at %s, though no disk had a fault: %v", s.to.Format(time.StampMilli), s.err)
		l.t.Logf("a staged pipeline had a setback: %v", s.err)
	}
}

// runOnceMore demands that a pipeline succeeds, now that the faults are over.
func (l *stagedLoad) runOnceMore(ctx context.Context) error {
	l.setbacks = nil
	if err := l.run(ctx, rand.New(rand.NewPCG(l.seed, 99))); err != nil || len(l.setbacks) == 0 {
		return err
	}
	return l.setbacks[0].err
}

// stagedPipeline signs each part with the attempt that did so. It then adds the checksum of a large file that all share, and
// joins the results.
func stagedPipeline(project string) *messages.Workflow {
	step := func(name, script, output string, files ...string) *messages.Step {
		return &messages.Step{
			Name: name, Run: append([]string{"sh", "-c", script, "{" + name + "}"}, files...), Cwd: project,
			Outputs: []*messages.Output{{Name: name, Path: output}}, Needs: noCore(),
		}
	}
	sign := step("sign", `sleep 1; (echo "$MUSTER_WORKFLOW $MUSTER_ATTEMPT $MUSTER_WORKER"; cat "$1") > "$0"`, "signed/{}", "parts/{}")
	sign.Each = eachUpTo(stagedItems)
	extend := step("extend", `sleep 1; (cat "$1"; sha256sum < "$2") > "$0"`, "extended/{}", "{sign}", "model")
	extend.Each = &messages.Each{Follow: []string{"sign"}}
	join := step("join", `cat "$@" > "$0"`, "joined", "{extend}")
	join.After = []string{"extend"}
	return &messages.Workflow{Stage: true, Project: project, Steps: []*messages.Step{sign, extend, join}}
}

// noise gives the same bytes for the same seed.
func noise(seed uint64, size int) []byte {
	var key [32]byte
	copy(key[:], fmt.Sprint(seed))
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(data)
	return data
}

// writeProject gives new content to about half of the signed parts, and to all the others.
func (l *stagedLoad) writeProject(project string, random *rand.Rand) error {
	if err := errors.Join(os.RemoveAll(project), os.MkdirAll(filepath.Join(project, "parts"), 0o700)); err != nil {
		return err
	}
	errs := []error{os.WriteFile(filepath.Join(project, "model"), noise(0, modelBytes), 0o600)}
	for i := range stagedItems {
		if l.signatures[i] == "" || random.IntN(2) == 0 {
			l.versions[i], l.signatures[i] = random.Uint64(), ""
		}
		errs = append(errs, os.WriteFile(filepath.Join(project, "parts", fmt.Sprint(i+1)), noise(l.versions[i], partBytes), 0o600))
	}
	return errors.Join(errs...)
}

func (l *stagedLoad) run(ctx context.Context, random *rand.Rand) error {
	project := filepath.Join(l.dir, "staged")
	if err := l.writeProject(project, random); err != nil {
		return err
	}
	began := time.Now()
	run, err := l.submit(ctx, stagedPipeline(project))
	if err == nil {
		// From here on only the cluster has the inputs.
		err = errors.Join(os.RemoveAll(project), run.Wait(ctx))
	}
	if err != nil {
		if !isWornOut(err) {
			l.setbacks = append(l.setbacks, setback{began, time.Now(), err})
		}
		return nil
	}
	if err := run.Fetch(ctx, project); err != nil {
		return err
	}
	if err := l.noteSignatures(ctx, run); err != nil {
		return err
	}
	return l.checkOutputs(run, project)
}

// noteSignatures sees that exactly the parts that had been signed before were reused.
func (l *stagedLoad) noteSignatures(ctx context.Context, run *cluster.Run) error {
	jobs, err := l.jobsOf(ctx, run)
	if err != nil {
		return err
	}
	for i, job := range jobs[:stagedItems] {
		if wasSigned := l.signatures[i] != ""; job.Reused != wasSigned {
			return fmt.Errorf("part %d of workflow %d was signed before: %t, but its job is %v", i+1, run.ID(), wasSigned, job)
		}
		if job.Reused {
			l.seen.add("staged jobs reused")
		} else {
			l.signatures[i] = fmt.Sprintln(run.ID(), accepted(job).Number, accepted(job).Worker)
		}
	}
	return nil
}

func (l *stagedLoad) checkOutputs(run *cluster.Run, project string) error {
	modelSum := fmt.Appendf(nil, "%x  -\n", sha256.Sum256(noise(0, modelBytes)))
	want := map[string][]byte{}
	for i, signature := range l.signatures {
		signed := append([]byte(signature), noise(l.versions[i], partBytes)...)
		want[fmt.Sprint("signed/", i+1)] = signed
		want[fmt.Sprint("extended/", i+1)] = slices.Concat(signed, modelSum)
		want["joined"] = slices.Concat(want["joined"], signed, modelSum)
	}
	for name, content := range want {
		got, err := os.ReadFile(filepath.Join(project, name))
		if err != nil {
			return err
		}
		if !bytes.Equal(got, content) {
			return fmt.Errorf("%s of workflow %d is not what its accepted attempts make: it starts with %.20q", name, run.ID(), got)
		}
	}
	l.seen.add("staged pipelines")
	return nil
}

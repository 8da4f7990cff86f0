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
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

const (
	stagedItems = 3
	// modelBytes is enough to guide placement. Each run adds its parts three times over to the servers' disks, which are memory.
	modelBytes, partBytes = 2 << 20, 50_000
)

// stagedLoad keeps one staged pipeline going, and checks the outputs that it fetches.
type stagedLoad struct {
	t      *testing.T
	client cluster.Client
	dir    string
	// count is how many workflows it has made, and checked how many of those gave their outputs.
	count, checked int
	setbacks       []setback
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

// start runs pipelines until stop is called, which waits for the last.
func (l *stagedLoad) start(ctx context.Context) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for round := 0; ctx.Err() == nil; round++ {
			select {
			case <-stopping:
				return
			case <-time.After(200 * time.Millisecond):
				// A full store refuses at once, and must not be flooded with submits.
			}
			if !assert.NoError(l.t, l.run(ctx, round), "staged pipeline %d", round) {
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// runOnceMore demands that a pipeline succeeds, now that the faults are over.
func (l *stagedLoad) runOnceMore(ctx context.Context) error {
	l.setbacks = nil
	if err := l.run(ctx, -1); err != nil || len(l.setbacks) == 0 {
		return err
	}
	return l.setbacks[0].err
}

// stagedPipeline signs each part with the attempt that did so. It then adds the checksum of a large file that all share, and
// joins the results.
func stagedPipeline(project string) *messages.Workflow {
	step := func(name, script, output string, files ...string) *messages.Step {
		// Its jobs need no core, so that they do not wait for those of the main load.
		return &messages.Step{
			Name: name, Run: append([]string{"sh", "-c", script, "{" + name + "}"}, files...), Cwd: project,
			Outputs: []*messages.Output{{Name: name, Path: output}}, Needs: &messages.Needs{Cpus: proto.Float64(0)},
		}
	}
	sign := step("sign", `sleep 1; (echo "$MUSTER_ATTEMPT $MUSTER_WORKER"; cat "$1") > "$0"`, "signed/{}", "parts/{}")
	sign.Each = &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: stagedItems}}}}
	extend := step("extend", `sleep 1; (cat "$1"; sha256sum < "$2") > "$0"`, "extended/{}", "{sign}", "model")
	extend.Each = &messages.Each{Follow: []string{"sign"}}
	join := step("join", `cat "$@" > "$0"`, "joined", "{extend}")
	join.After = []string{"extend"}
	return &messages.Workflow{Stage: true, Project: project, Steps: []*messages.Step{sign, extend, join}}
}

// noise gives the same bytes for the same numbers.
func noise(round, item, size int) []byte {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(round, " ", item))
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(data)
	return data
}

func writeProject(project string, round int) error {
	if err := os.MkdirAll(filepath.Join(project, "parts"), 0o700); err != nil {
		return err
	}
	errs := []error{os.WriteFile(filepath.Join(project, "model"), noise(0, 0, modelBytes), 0o600)}
	for item := 1; item <= stagedItems; item++ {
		errs = append(errs, os.WriteFile(filepath.Join(project, "parts", fmt.Sprint(item)), noise(round, item, partBytes), 0o600))
	}
	return errors.Join(errs...)
}

func (l *stagedLoad) run(ctx context.Context, round int) error {
	project := filepath.Join(l.dir, "staged")
	if err := writeProject(project, round); err != nil {
		return err
	}
	began := time.Now()
	submitted, err := cluster.Submit(ctx, l.client, &messages.SubmitRequest{Key: fmt.Sprint("staged-", round), Workflow: stagedPipeline(project)})
	if err != nil {
		l.setbacks = append(l.setbacks, setback{began, time.Now(), err})
		return nil
	}
	l.count++
	// From here on only the cluster has the inputs.
	if err := os.RemoveAll(project); err != nil {
		return err
	}
	run, err := cluster.Attach(ctx, l.client, submitted.Id)
	if err != nil {
		return err
	}
	if err := run.Wait(ctx); err != nil {
		if !strings.Contains(err.Error(), "lost its worker") {
			l.setbacks = append(l.setbacks, setback{began, time.Now(), err})
		}
		return nil
	}
	if err := run.Fetch(ctx, project); err != nil {
		return err
	}
	return l.check(ctx, submitted.Id, project, round)
}

func (l *stagedLoad) check(ctx context.Context, id int64, project string, round int) error {
	signers, err := messages.Call(ctx, l.client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: id}, Step: "sign"})
	if err != nil {
		return err
	}
	modelSum := fmt.Appendf(nil, "%x  -\n", sha256.Sum256(noise(0, 0, modelBytes)))
	want := map[string][]byte{}
	for _, job := range signers.Jobs {
		accepted := job.Attempts[len(job.Attempts)-1]
		signed := slices.Concat(fmt.Appendln(nil, accepted.Number, accepted.Worker), noise(round, int(job.Index), partBytes))
		want[fmt.Sprint("signed/", job.Index)] = signed
		want[fmt.Sprint("extended/", job.Index)] = slices.Concat(signed, modelSum)
		want["joined"] = slices.Concat(want["joined"], signed, modelSum)
	}
	for name, content := range want {
		got, err := os.ReadFile(filepath.Join(project, name))
		if err != nil {
			return err
		}
		if !bytes.Equal(got, content) {
			return fmt.Errorf("%s of workflow %d is not what its accepted attempts make: it starts with %.20q", name, id, got)
		}
	}
	l.checked++
	return os.RemoveAll(project)
}

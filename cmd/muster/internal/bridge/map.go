package bridge

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/submission"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// keepUnkeyed is how long a private directory keeps a map that no later run can ask for. It would otherwise grow for good.
const keepUnkeyed = 24 * time.Hour

// settingsOf gives a workflow of one step with what the flags say. Its command stands in for the real one.
func settingsOf(flags []string) (*submission.Submission, error) {
	return build(slices.Concat(flags, []string{"--cwd=/", "--", "python"}))
}

func (b *bridge) beginMap(ctx context.Context, r *request, w *work) (follower, error) {
	defer b.removeLocal(r.Files)
	settings, err := settingsOf(r.Flags)
	if err != nil {
		return nil, err
	}
	if w.layout, err = newLayout(len(r.values), r.Spilled); err != nil {
		return nil, err
	}
	workflow, err := workflowOf(r, w.layout, settings.Workflow)
	if err != nil {
		return nil, err
	}
	w.setKey(settings.Key)
	if b.isPrivate && !w.isKeyed {
		workflow.Keep = cmp.Or(workflow.Keep, durationpb.New(keepUnkeyed))
	}
	if err := b.sendLocal(ctx, r.Files); err != nil {
		return nil, err
	}
	// The items of a map that is run again may be pickled otherwise, so only the fingerprint says whether it is the same.
	request := &messages.SubmitRequest{Workflow: workflow, Key: w.key, Submitter: target.Submitter(), AcceptExisting: w.isKeyed}
	response, err := cluster.Submit(ctx, b.client, request)
	if err == nil && response.Existing && w.isKeyed {
		err = b.resumeMap(ctx, w.key, workflow)
	}
	if err != nil {
		return nil, err
	}
	b.accepted(ctx, w, response.Id, response.Warnings)
	return (&collector{bridge: b, work: w, delivered: make([]bool, w.layout.size)}).follow, nil
}

func (b *bridge) resumeMap(ctx context.Context, key string, wanted *messages.Workflow) error {
	earlier, err := b.lookUp(ctx, key)
	if err != nil {
		return err
	}
	if !maps.Equal(earlier.GetSpec().GetMeta(), wanted.Meta) {
		return exit.Usage.Errorf("the key %q belongs to other work, which is workflow %d; use another key", key, earlier.GetStatus().GetId())
	}
	return b.revive(ctx, earlier.Status, changeBetween(earlier.Spec.Steps[0], wanted.Steps[0]))
}

// workflowOf makes the staged and resident workflow of a map out of one that has its settings.
func workflowOf(r *request, l layout, workflow *messages.Workflow) (*messages.Workflow, error) {
	if l.size == 0 {
		return nil, exit.Usage.Errorf("the map has no items")
	}
	items := l.split(r.values)
	isOwnInput := map[string]bool{}
	for _, path := range items[spilledStep] {
		isOwnInput[path] = true
	}
	model := workflow.Steps[0]
	model.Run = r.Command
	model.Cwd = "."
	model.Resident = true
	model.ResidentGroup = r.Group
	workflow.Stage = true
	workflow.Meta = map[string]string{metaKey: r.Fingerprint, layoutKey: l.digest()}
	workflow.StagedFiles = &messages.Source{Columns: wire.StagedColumns()}
	for _, f := range slices.SortedFunc(slices.Values(r.Files), func(a, b file) int { return cmp.Compare(a.Path, b.Path) }) {
		staged, err := f.asStaged(f.Path)
		if err != nil {
			return nil, err
		}
		workflow.StagedFiles.Values = wire.AppendStagedRow(workflow.StagedFiles.Values, staged)
		if !isOwnInput[f.Path] {
			model.Inputs = append(model.Inputs, f.Path)
		}
	}
	workflow.Steps = nil
	for _, name := range l.steps() {
		step := proto.CloneOf(model)
		step.Name = name
		step.Each = &messages.Each{Sources: []*messages.Source{{Values: items[name]}}}
		if name == spilledStep {
			step.Inputs = append(step.Inputs, "{1}")
		}
		workflow.Steps = append(workflow.Steps, step)
	}
	return workflow, nil
}

func (f file) asStaged(path string) (*messages.StagedFile, error) {
	hash, err := hex.DecodeString(f.Hash)
	if err != nil {
		return nil, fmt.Errorf("the hash of %q: %w", f.Path, err)
	}
	return &messages.StagedFile{Path: path, Hash: hash, Size: f.Size}, nil
}

func (b *bridge) inScratch(name string) string { return filepath.Join(b.scratch, filepath.Base(name)) }

func (b *bridge) sendLocal(ctx context.Context, all []file) error {
	var local []*messages.StagedFile
	for _, f := range all {
		if f.Local == "" {
			continue
		}
		staged, err := f.asStaged(b.inScratch(f.Local))
		if err != nil {
			return err
		}
		local = append(local, staged)
	}
	if len(local) == 0 {
		return nil
	}
	// A cluster that is too old says so more clearly to this than to a call that it does not know.
	needed := &messages.SubmitWithFeaturesRequest{Features: []string{feature.Resident}}
	if _, err := messages.Call(ctx, b.client, needed); err != nil {
		return err
	}
	return files.Upload(ctx, b.client, local)
}

// removeLocal drops its errors, since the whole scratch folder is removed in the end.
func (b *bridge) removeLocal(all []file) {
	for _, f := range all {
		if f.Local != "" {
			_ = os.Remove(b.inScratch(f.Local))
		}
	}
}

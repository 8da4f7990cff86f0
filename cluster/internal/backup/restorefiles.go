package backup

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filehome"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages/wire"
)

const (
	// filesAtOnce is how many files are asked about, or put, in one call.
	filesAtOnce = 1024
	// workflowsNamed is the most ids in the warning about missing files.
	workflowsNamed = 20
)

// restoreFiles fills the store, and gives the writes that make it the restored cluster's.
func (r *reader) restoreFiles(ctx context.Context, view actors.View, store filestore.Store, logger hclog.Logger) ([]*wire.Write, error) {
	former, err := filehome.Stored(view)
	if err != nil {
		return nil, err
	}
	bucket, _ := store.(filestore.Bucket)
	home, err := filehome.Restored(ctx, former, bucket, r.header.GetId())
	if err != nil {
		return nil, err
	}
	if err := r.putFiles(ctx, store); err != nil {
		return nil, err
	}
	missing, err := findMissing(ctx, view, store)
	if err != nil {
		return nil, err
	}
	if missing.files > 0 {
		advice := "a backup that was taken with --with-files has those that were stored then"
		if location := former.GetLocation(); location != "" && location != home.GetLocation() {
			advice = "they were in " + location + "; to use them, stop this node and restore into an empty directory with --files " + location
		}
		logger.Warn(missing.warning() + "; " + advice)
	}
	if home == nil {
		return nil, nil
	}
	write, err := filehome.Write(home)
	return []*wire.Write{write}, err
}

func (r *reader) putFiles(ctx context.Context, store filestore.Store) error {
	var files []filestore.Incoming
	for at := r.end; at < r.filesEnd; {
		file, intact, next, err := r.entryAt(at)
		if err != nil {
			return err
		}
		at = next
		if intact {
			files = append(files, file)
		}
		if len(files) == filesAtOnce || at == r.filesEnd {
			if err := putLacking(ctx, store, files); err != nil {
				return err
			}
			files = nil
		}
	}
	return nil
}

// putLacking spares a restore that was interrupted, or whose bucket has survived, from storing everything again.
func putLacking(ctx context.Context, store filestore.Store, files []filestore.Incoming) error {
	hashes := make([]wire.Hash, len(files))
	for i, file := range files {
		hashes[i] = file.Hash
	}
	sizes, err := store.Sizes(ctx, hashes)
	if err != nil {
		return err
	}
	var lacking []filestore.Incoming
	for i, file := range files {
		if sizes[i] != file.Size {
			lacking = append(lacking, file)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return store.Put(ctx, lacking)
}

// shortfall is what the restored workflows need and the store lacks.
type shortfall struct {
	files, bytes int64
	// workflows is in order. Zero stands for the schedules.
	workflows []int64
}

func findMissing(ctx context.Context, view actors.View, store filestore.Store) (missing shortfall, err error) {
	// A workflow that cannot be read is no reason to refuse a restore. The leader will fail it.
	needed, _ := neededIn(view)
	absent := map[wire.Hash]bool{}
	for files := range slices.Chunk(needed, filesAtOnce) {
		hashes := make([]wire.Hash, len(files))
		for i, file := range files {
			hashes[i] = file.hash
		}
		sizes, err := store.Sizes(ctx, hashes)
		if err != nil {
			return missing, err
		}
		for i, file := range files {
			if sizes[i] != file.size {
				absent[file.hash] = true
				missing.files++
				missing.bytes += file.size
			}
		}
	}
	if missing.files == 0 {
		return missing, nil
	}
	_ = actors.NeededFiles(view, func(file actors.NeededFile) {
		last := len(missing.workflows) - 1
		if absent[file.Hash] && (last < 0 || missing.workflows[last] != file.Workflow) {
			missing.workflows = append(missing.workflows, file.Workflow)
		}
	})
	return missing, nil
}

func (s shortfall) warning() string {
	ids := slices.DeleteFunc(slices.Clone(s.workflows), func(id int64) bool { return id == 0 })
	var names, whose []string
	for _, id := range ids[max(0, len(ids)-workflowsNamed):] {
		names = append(names, strconv.FormatInt(id, 10))
	}
	switch {
	case len(ids) > workflowsNamed:
		whose = append(whose, fmt.Sprintf("workflows %s and %d earlier ones", strings.Join(names, ", "), len(ids)-workflowsNamed))
	case len(ids) > 1:
		whose = append(whose, "workflows "+strings.Join(names, ", "))
	case len(ids) == 1:
		whose = append(whose, "workflow "+names[0])
	}
	if len(ids) < len(s.workflows) {
		whose = append(whose, "a schedule")
	}
	count := humanize.Comma(s.files) + " staged files"
	if s.files == 1 {
		count = "1 staged file"
	}
	return fmt.Sprintf("the restored cluster lacks %s (%s) of %s: jobs that need such a file fail, and such an output cannot be fetched, "+
		"until the work is submitted again from its folder", count, humanize.IBytes(uint64(s.bytes)), strings.Join(whose, ", and of "))
}

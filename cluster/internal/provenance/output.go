package provenance

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/protocol"
)

// MadeElsewhere keeps a run in place from reusing an output that was delivered. What its job read is known only to the cluster.
const MadeElsewhere = "its outputs are from a staged run"

// Output is a path that a job makes, with what is known of it.
type Output struct {
	// Name is how the job spells Path.
	Name, Path string
	Record     *protocol.OutputRecord
	// Found is nil if nothing is at the path. It has a hash only if the record has a success to compare it with.
	Found *Content
}

// IsAsMade reports whether what was found is what the recorded success made.
func (o *Output) IsAsMade() bool {
	return o.Found != nil && bytes.Equal(o.Record.GetSuccess().GetContent(), o.Found.Hash[:])
}

// WhyKept says why what lies at an output's path must not be removed, and is empty if it may be.
func (p Project) WhyKept(o Output) string {
	switch {
	case o.Record == nil:
		return "Muster did not make it"
	case o.Record.Success != nil && !o.IsAsMade():
		return "it was changed after its job made it"
	case o.Record.Success != nil:
		return p.OnlyCopyOf(o.Record.Success.Consumed)
	case !p.LeftByClaim(o.Path, *o.Found) || o.Record.FolderInode != p.FolderInode(o.Path):
		return "it was changed after the last sign of an unfinished job"
	}
	return p.OnlyCopyOf(o.Record.Mentioned)
}

// FolderInode tells the folder of a path from one that has taken its place. The files in that one keep their old times, so
// those cannot show it.
func (p Project) FolderInode(path string) uint64 {
	info, err := p.Disk.Stat(filepath.Dir(path))
	if err != nil {
		return 0
	}
	return filesys.StampOf(info).Inode
}

// LeftByClaim reports whether what is at a claimed path is as the attempt left it. Somebody may have put a file of their
// own there since the crash, so it counts only if it is no newer than the claim, which is touched when an attempt is cut short.
func (p Project) LeftByClaim(path string, found Content) bool {
	info, err := p.Disk.Stat(p.RecordFile(path))
	return err == nil && found.Changed <= info.ModTime().UnixNano()
}

// MoveAside renames what is at a path by adding the first free suffix of .aside-1, .aside-2 and so on.
func (p Project) MoveAside(path string) (suffix string, err error) {
	for n := 1; ; n++ {
		suffix = fmt.Sprint(".aside-", n)
		if _, err := p.Disk.Lstat(path + suffix); filesys.IsAbsent(err) {
			return suffix, p.Disk.Rename(path, path+suffix)
		} else if err != nil {
			return "", err
		}
	}
}

// WasClosed reports whether a claim is known to have been touched at the end of its attempt.
func (p Project) WasClosed(path string, claim *protocol.OutputRecord) bool {
	info, err := p.Disk.Stat(p.RecordFile(path))
	return err == nil && info.ModTime().Sub(time.Unix(0, claim.ClaimedUnixNano)) > time.Second
}

// WasRead reports whether a success had an input of this name.
func (p Project) WasRead(name string, success *protocol.OutputSuccess) bool {
	recorded := p.Key(filepath.Clean(name))
	return slices.ContainsFunc(success.Inputs, func(in *protocol.OutputSuccess_Input) bool { return in.Path == recorded })
}

// OnlyCopyOf gives a reason to keep an output if one of the files that went into it is gone, and otherwise "".
func (p Project) OnlyCopyOf(keys []string) string {
	if at := slices.IndexFunc(keys, p.IsGone); at >= 0 {
		return "it may be all that is left of " + keys[at]
	}
	return ""
}

package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
)

// destination is a folder that outputs are delivered to. All that is written goes through its root, which keeps it inside.
type destination struct {
	provenance.Project
	// dir is nil on a simulated disk.
	dir  *os.Root
	pace transfer.Pace
}

func openDestination(disk filesys.Disk, folder string) (*destination, error) {
	if disk != nil && disk != filesys.Local {
		p, err := provenance.Open(disk, nil, folder)
		return &destination{Project: p}, err
	}
	folder, err := filesys.Absolute(folder)
	if err == nil {
		err = os.MkdirAll(folder, 0o777)
	}
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write outputs: %w", err)
	}
	dir, err := os.OpenRoot(folder)
	if err != nil {
		return nil, fmt.Errorf("cannot write outputs: %w", err)
	}
	p, err := provenance.Open(filesys.Confine(dir), nil, folder)
	return &destination{Project: p, dir: dir}, err
}

func (d *destination) close() {
	if d.dir != nil {
		d.sweepIncoming()
		_ = d.dir.Close()
	}
}

// occupant is what lies at an output's path.
type occupant struct {
	provenance.Output
	// place is that path with no link above its last part.
	place string
}

// resolve follows the links above a name, and refuses one that leads out of the folder or into Muster's own.
func (d *destination) resolve(name string) (string, error) {
	if path.Dir(name) == "." {
		return d.PathOf(name), nil
	}
	folder, err := d.resolve(path.Dir(name))
	if err != nil {
		return "", err
	}
	if info, err := d.Disk.Lstat(folder); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		folder, err = filepath.EvalSymlinks(folder)
		if inner, inside := filesys.Within(d.Root, folder); err != nil || !inside || !isDeliverable(path.Join(filepath.ToSlash(inner), path.Base(name))) {
			return "", fmt.Errorf("%s is a link that is broken, or leads out of %s or into %s; put a folder in its place, or fetch to another",
				path.Dir(name), d.Root, provenance.StateFolder)
		}
	}
	return filepath.Join(folder, path.Base(name)), nil
}

// look finds what is at an output's path, and notes in the parcel which contents are there.
func (d *destination) look(ctx context.Context, p *parcel) (there occupant, err error) {
	if there.place, err = d.resolve(p.name); err != nil {
		return there, err
	}
	there.Name = p.name
	there.Path = d.PathOf(p.name)
	p.atHand = map[provenance.Digest]string{}
	note := func(path string, found provenance.Content) error {
		if !found.Folder && !found.Links {
			p.atHand[found.Hash] = path
		}
		return nil
	}
	found, err := provenance.Walk{Project: d.Project, Context: ctx, Check: note}.At(there.Path)
	switch {
	case filesys.IsAbsent(err):
		return there, nil
	case err != nil:
		// What cannot be read cannot be shown to be Muster's own.
		found = provenance.Content{Changed: math.MaxInt64}
	default:
		_ = note(there.Path, found)
	}
	there.Found = &found
	there.Record = d.RecordOf(there.Path)
	return there, context.Cause(ctx)
}

// holds reports whether an output is there already. Its record then stays as it is: that of a run in place still holds,
// and a file of the user's does not become Muster's.
func (d *destination) holds(p *parcel, there occupant) bool {
	if there.Found == nil || there.Found.Hash != p.top.digest() || there.Found.Folder != p.isFolder {
		return false
	}
	for _, file := range p.files {
		info, err := d.Disk.Lstat(d.PathOf(file.Path))
		if err != nil || runtime.GOOS != "windows" && filesys.IsExecutable(info) != file.Executable {
			return false
		}
	}
	return true
}

// itemFiles lists the values of a job's item that name files here, as a run in place would have them among its inputs.
func (d *destination) itemFiles(p *parcel) (inputs []*protocol.OutputSuccess_Input) {
	for _, param := range p.job.Params {
		if info, err := d.Disk.Stat(filesys.Locate(d.Disk, d.PathOf(p.cwd), param.Value)); err == nil && info.Mode().IsRegular() {
			inputs = append(inputs, &protocol.OutputSuccess_Input{Path: d.Key(filepath.Clean(param.Value))})
		}
	}
	return inputs
}

// whyKeptFrom gives a reason not to remove what is at an output's path, or "". A run in place does not start a job whose
// item's file is gone since its last success. A staged one has run without it, and must not cost what was made from it.
func (d *destination) whyKeptFrom(p *parcel, there occupant) string {
	if reason := d.WhyKept(there.Output); reason != "" || there.Record.Success == nil {
		return reason
	}
	for _, param := range p.job.Params {
		if !d.WasRead(param.Value, there.Record.Success) {
			continue
		}
		if reason := d.OnlyCopyOf([]string{d.Key(filesys.Locate(d.Disk, d.PathOf(p.cwd), param.Value))}); reason != "" {
			return reason
		}
	}
	return ""
}

func (d *destination) remove(there occupant) error {
	if err := d.Disk.RemoveAll(there.place); err != nil {
		return err
	}
	return d.Disk.RemoveAll(d.RecordFile(there.Path))
}

// put gives an output that is ready its place. The notice tells of a file that was moved aside.
func (d *destination) put(ctx context.Context, p *parcel, ready string, workflow *messages.WorkflowStatus) (notice string, err error) {
	// The download may have taken long, and only what is there now may be removed.
	there, err := d.look(ctx, p)
	if err != nil {
		return "", err
	}
	if there.Found == nil {
		err = d.Disk.MkdirAll(filepath.Dir(there.place))
	} else {
		notice, err = d.makeRoom(p, there)
	}
	if err != nil {
		return "", err
	}
	// The record comes first, since one without its file is harmless, and a file without one would be moved aside.
	sum := p.top.digest()
	record := &protocol.OutputRecord{
		Path: d.Key(there.Path), Workflow: workflow.Name, Step: p.job.Step, ClaimedUnixNano: d.Disk.Now().UnixNano(),
		Success: &protocol.OutputSuccess{Content: sum[:], Inputs: d.itemFiles(p), Spoiled: provenance.MadeElsewhere},
	}
	if err := d.ReplaceRecord(there.Path, record); err != nil {
		return notice, err
	}
	err = d.Disk.Rename(ready, there.place)
	if errors.Is(err, syscall.EXDEV) {
		err = d.moveAcross(d.Key(ready), d.Key(there.place))
	}
	return notice, err
}

func (d *destination) makeRoom(p *parcel, there occupant) (notice string, err error) {
	if reason := d.whyKeptFrom(p, there); reason != "" {
		suffix, err := d.MoveAside(there.place)
		if err != nil {
			return "", fmt.Errorf("a file is in the way, since %s, and cannot be moved aside: %w", reason, err)
		}
		return fmt.Sprintf("moved %s to %s, since %s", p.name, p.name+suffix, reason), nil
	}
	if !p.isFolder && !there.Found.Folder {
		// The rename replaces it.
		return "", nil
	}
	// An interrupted removal would leave half a folder, so it is first taken out of sight where that can be done.
	trash := d.PathOf(path.Join(workFolder, "earlier"))
	if d.Disk.Rename(there.place, trash) != nil {
		trash = there.place
	}
	return "", d.Disk.RemoveAll(trash)
}

// moveAcross is a rename to another file system that is mounted in the folder, by way of a hidden copy there.
func (d *destination) moveAcross(from, to string) error {
	beside := filepath.Join(filepath.Dir(to), provenance.StateFolder+"-incoming")
	if err := d.dir.RemoveAll(beside); err != nil {
		return err
	}
	if err := d.copyAll(from, beside); err != nil {
		return errors.Join(err, d.dir.RemoveAll(beside))
	}
	return errors.Join(d.dir.Rename(beside, to), d.dir.RemoveAll(from))
}

// copyAll copies a file, a link or a folder to a name at which there is nothing.
func (d *destination) copyAll(from, to string) error {
	info, err := d.dir.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return d.copyFile(from, to, info.Mode())
	case !info.IsDir():
		text, err := d.dir.Readlink(from)
		if err != nil {
			return err
		}
		return d.dir.Symlink(text, to)
	}
	entries, err := d.Disk.ReadDir(d.PathOf(from))
	if err == nil {
		err = d.dir.Mkdir(to, 0o777)
	}
	for i := 0; err == nil && i < len(entries); i++ {
		err = d.copyAll(filepath.Join(from, entries[i].Name()), filepath.Join(to, entries[i].Name()))
	}
	return err
}

func (d *destination) copyFile(from, to string, mode fs.FileMode) error {
	source, err := d.dir.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	copied, err := d.dir.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}

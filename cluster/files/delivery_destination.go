package files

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

	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
)

// madeElsewhere keeps a run in place from reusing an output that was delivered. What its job read is known only to the cluster.
const madeElsewhere = "its outputs are from a staged run"

// destination is a folder that outputs are delivered to. All that is written goes through its root, which keeps it inside.
type destination struct {
	project
	// dir is nil on a simulated disk.
	dir  *os.Root
	pace transfer.Pace
}

// confined is this machine's disk, with writes that cannot leave one folder.
type confined struct {
	local
	dir *os.Root
}

func (c confined) inside(path string) string {
	name, _ := within(c.dir.Name(), path)
	return name
}

func (c confined) MkdirAll(path string) error   { return c.dir.MkdirAll(c.inside(path), 0o777) }
func (c confined) RemoveAll(path string) error  { return c.dir.RemoveAll(c.inside(path)) }
func (c confined) Rename(from, to string) error { return c.dir.Rename(c.inside(from), c.inside(to)) }
func (c confined) Touch(path string) error      { return c.dir.Chtimes(c.inside(path), c.Now(), c.Now()) }

func (c confined) Append(path string, data []byte) error {
	file, err := c.dir.OpenFile(c.inside(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func openDestination(disk Disk, folder string) (*destination, error) {
	if disk != nil && disk != Local {
		p, err := New(disk).project(folder)
		return &destination{project: p}, err
	}
	folder, err := absolute(folder)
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
	p, err := New(confined{dir: dir}).project(folder)
	return &destination{project: p, dir: dir}, err
}

func (d *destination) close() {
	if d.dir != nil {
		d.sweepIncoming()
		_ = d.dir.Close()
	}
}

// occupant is what lies at an output's path.
type occupant struct {
	output
	// place is that path with no link above its last part.
	place string
}

// resolve follows the links above a name, and refuses one that leads out of the folder or into Muster's own.
func (d *destination) resolve(name string) (string, error) {
	if path.Dir(name) == "." {
		return d.pathOf(name), nil
	}
	folder, err := d.resolve(path.Dir(name))
	if err != nil {
		return "", err
	}
	if info, err := d.disk.Lstat(folder); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		folder, err = filepath.EvalSymlinks(folder)
		if inner, inside := within(d.root, folder); err != nil || !inside || !isDeliverable(path.Join(filepath.ToSlash(inner), path.Base(name))) {
			return "", fmt.Errorf("%s is a link that is broken, or leads out of %s or into %s; put a folder in its place, or fetch to another",
				path.Dir(name), d.root, stateFolder)
		}
	}
	return filepath.Join(folder, path.Base(name)), nil
}

// look finds what is at an output's path, and notes in the parcel which contents are there.
func (d *destination) look(ctx context.Context, p *parcel) (there occupant, err error) {
	if there.place, err = d.resolve(p.name); err != nil {
		return there, err
	}
	there.name = p.name
	there.path = d.pathOf(p.name)
	p.atHand = map[digest]string{}
	note := func(path string, found content) error {
		if !found.folder && !found.links {
			p.atHand[found.hash] = path
		}
		return nil
	}
	found, err := walk{project: d.project, ctx: ctx, check: note}.at(there.path)
	switch {
	case isAbsent(err):
		return there, nil
	case err != nil:
		// What cannot be read cannot be shown to be Muster's own.
		found = content{changed: math.MaxInt64}
	default:
		_ = note(there.path, found)
	}
	there.found = &found
	there.record = d.recordOf(there.path)
	return there, context.Cause(ctx)
}

// holds reports whether an output is there already. Its record then stays as it is: that of a run in place still holds,
// and a file of the user's does not become Muster's.
func (d *destination) holds(p *parcel, there occupant) bool {
	if there.found == nil || there.found.hash != p.top.digest() || there.found.folder != p.isFolder {
		return false
	}
	for _, file := range p.files {
		info, err := d.disk.Lstat(d.pathOf(file.Path))
		if err != nil || runtime.GOOS != "windows" && isExecutable(info) != file.Executable {
			return false
		}
	}
	return true
}

func isExecutable(info fs.FileInfo) bool { return info.Mode()&0o100 != 0 }

// itemFiles lists the values of a job's item that name files here, as a run in place would have them among its inputs.
func (d *destination) itemFiles(p *parcel) (inputs []*protocol.OutputSuccess_Input) {
	for _, param := range p.job.Params {
		if info, err := d.disk.Stat(Locate(d.disk, d.pathOf(p.cwd), param.Value)); err == nil && info.Mode().IsRegular() {
			inputs = append(inputs, &protocol.OutputSuccess_Input{Path: d.key(filepath.Clean(param.Value))})
		}
	}
	return inputs
}

// whyKeptFrom gives a reason not to remove what is at an output's path, or "". A run in place does not start a job whose
// item's file is gone since its last success. A staged one has run without it, and must not cost what was made from it.
func (d *destination) whyKeptFrom(p *parcel, there occupant) string {
	if reason := d.whyKept(there.output); reason != "" || there.record.Success == nil {
		return reason
	}
	for _, param := range p.job.Params {
		if !d.wasRead(param.Value, there.record.Success) {
			continue
		}
		if reason := d.onlyCopyOf([]string{d.key(Locate(d.disk, d.pathOf(p.cwd), param.Value))}); reason != "" {
			return reason
		}
	}
	return ""
}

func (d *destination) remove(there occupant) error {
	if err := d.disk.RemoveAll(there.place); err != nil {
		return err
	}
	return d.disk.RemoveAll(d.recordPath(outputPrefix, d.key(there.path)))
}

// put gives an output that is ready its place. The notice tells of a file that was moved aside.
func (d *destination) put(ctx context.Context, p *parcel, ready string, workflow *messages.WorkflowStatus) (notice string, err error) {
	// The download may have taken long, and only what is there now may be removed.
	there, err := d.look(ctx, p)
	if err != nil {
		return "", err
	}
	if there.found == nil {
		err = d.disk.MkdirAll(filepath.Dir(there.place))
	} else {
		notice, err = d.makeRoom(p, there)
	}
	if err != nil {
		return "", err
	}
	// The record comes first, since one without its file is harmless, and a file without one would be moved aside.
	sum := p.top.digest()
	record := &protocol.OutputRecord{
		Path: d.key(there.path), Workflow: workflow.Name, Step: p.job.Step, ClaimedUnixNano: d.disk.Now().UnixNano(),
		Success: &protocol.OutputSuccess{Content: sum[:], Inputs: d.itemFiles(p), Spoiled: madeElsewhere},
	}
	if err := d.replace(d.recordPath(outputPrefix, record.Path), record); err != nil {
		return notice, err
	}
	err = d.disk.Rename(ready, there.place)
	if errors.Is(err, syscall.EXDEV) {
		err = d.moveAcross(d.key(ready), d.key(there.place))
	}
	return notice, err
}

func (d *destination) makeRoom(p *parcel, there occupant) (notice string, err error) {
	if reason := d.whyKeptFrom(p, there); reason != "" {
		suffix, err := d.moveAside(there.place)
		if err != nil {
			return "", fmt.Errorf("a file is in the way, since %s, and cannot be moved aside: %w", reason, err)
		}
		return fmt.Sprintf("moved %s to %s, since %s", p.name, p.name+suffix, reason), nil
	}
	if !p.isFolder && !there.found.folder {
		// The rename replaces it.
		return "", nil
	}
	// An interrupted removal would leave half a folder, so it is first taken out of sight where that can be done.
	trash := d.pathOf(path.Join(workFolder, "earlier"))
	if d.disk.Rename(there.place, trash) != nil {
		trash = there.place
	}
	return "", d.disk.RemoveAll(trash)
}

// moveAcross is a rename to another file system that is mounted in the folder, by way of a hidden copy there.
func (d *destination) moveAcross(from, to string) error {
	beside := filepath.Join(filepath.Dir(to), stateFolder+"-incoming")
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
	entries, err := d.disk.ReadDir(d.pathOf(from))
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

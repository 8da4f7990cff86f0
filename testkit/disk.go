package testkit

import (
	"path"

	"github.com/muster/muster/testkit/internal/memfs"
)

// Disk is a file system in memory, for the inputs and outputs of simulated commands. Its paths are absolute and have
// forward slashes.
type Disk struct {
	sim *Sim
	fs  *memfs.FS
}

// NewDisk makes an empty disk. It may outlast a pool, and serve the next.
func (s *Sim) NewDisk() *Disk { return &Disk{s, memfs.New(s.Now)} }

// SharedDisk gives all workers one file system, on which inputs are looked for, outputs are written, and jobs are reused just
// as on a real one. Without it every input counts as present, every output as made, and no job is reused.
func SharedDisk(disk *Disk) Option { return func(s *setup) { s.shared = disk } }

// Write makes or replaces a file, and makes its folders.
func (d *Disk) Write(name, content string) {
	d.sim.enterWith(name)
	if err := d.write(name, content); err != nil {
		d.sim.Fatalf("%v", err)
	}
}

func (d *Disk) write(name, content string) error {
	if err := d.fs.MkdirAll(path.Dir(name)); err != nil {
		return err
	}
	return d.fs.WriteFile(name, []byte(content))
}

// Read gives the content of a file, and reports whether there is one.
func (d *Disk) Read(name string) (content string, exists bool) {
	d.sim.enterWith(name)
	data, err := d.fs.ReadFile(name)
	return string(data), err == nil
}

// Remove deletes a file or a folder, if it is there.
func (d *Disk) Remove(name string) {
	d.sim.enterWith(name)
	_ = d.fs.RemoveAll(name)
}

// Files lists the files in a folder and below it, in order.
func (d *Disk) Files(folder string) []string {
	d.sim.enterWith(folder)
	entries, _ := d.fs.ReadDir(folder)
	var names []string
	for _, entry := range entries {
		if name := path.Join(folder, entry.Name()); entry.IsDir() {
			names = append(names, d.Files(name)...)
		} else {
			names = append(names, name)
		}
	}
	return names
}

package testkit

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"path"
	"strings"

	"github.com/muster/muster/testkit/internal/memfs"
)

// Disk is a file system in memory, for the inputs and outputs of simulated commands. Its paths are absolute and have
// forward slashes.
type Disk struct {
	sim *Sim
	fs  *memfs.FS
	// origins holds what commands have made on it.
	origins origins
}

// NewDisk makes an empty disk. It may outlast a pool, and serve the next.
func (s *Sim) NewDisk() *Disk { return &Disk{s, memfs.New(s.Now), origins{}} }

// SharedDisk gives all workers one file system, on which inputs are looked for, outputs are written, and jobs are reused just
// as on a real one. Without it every input counts as present, every output as made, and no job is reused.
func SharedDisk(disk *Disk) Option { return func(s *setup) { s.shared = disk } }

// Write makes or replaces a file, and makes its folders.
func (d *Disk) Write(name, content string) {
	d.sim.enterWith(name)
	if err := d.write(name, []byte(content)); err != nil {
		d.sim.Fatalf("%v", err)
	}
}

// write keeps content itself, which nobody may change afterwards.
func (d *Disk) write(name string, content []byte) error {
	if err := d.fs.MkdirAll(path.Dir(name)); err != nil {
		return err
	}
	return d.fs.WriteFile(name, content)
}

// Read gives the content of a file, and reports whether there is one.
func (d *Disk) Read(name string) (content string, exists bool) {
	d.sim.enterWith(name)
	data, exists := d.fs.Peek(name)
	return string(data), exists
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

// withAllBelow adds the files in those of the paths that are folders.
func (d *Disk) withAllBelow(paths []string) (all []string) {
	for _, name := range paths {
		all = append(append(all, d.Files(name)...), name)
	}
	return all
}

// sumOfContents stands for the content of some files. It takes a checksum of each, because many jobs may read one large file.
func (d *Disk) sumOfContents(names []string) (sum []byte) {
	for _, name := range names {
		content, _ := d.fs.Peek(name)
		sum = binary.AppendUvarint(sum, uint64(len(content)))
		sum = binary.BigEndian.AppendUint32(sum, crc32.ChecksumIEEE(content))
	}
	return sum
}

// sum stands for the names and the content of some files.
func (d *Disk) sum(names []string) string {
	sum := sha256.Sum256(append([]byte(strings.Join(names, "\x00")), d.sumOfContents(names)...))
	return string(sum[:])
}

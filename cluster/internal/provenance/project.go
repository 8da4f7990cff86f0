// Package provenance keeps the records of what Muster has made in a project, and tells from them which files it may remove.
// It also hashes files and folders, and remembers the hashes.
//
// The records lie beside the outputs, in the project's .muster/outputs, and not in raft. A claim to an output must be written
// after the worker has seen what is at the path and before the command starts, which through raft would cost each job a round
// trip. On the file system it also moves with the project, and a worker that is cut off can see that another attempt has taken
// over. None is synced. Whatever is lost only makes a job run again, or a file be moved aside that could have been removed.
//
// A claim is not enough to remove a file. After a crash, somebody may have put a file of their own at the path. So the helper
// that ends an orphaned command touches its claims, and only a file that is no newer than that is removed. Where the helper
// died too, half a file is moved aside.
package provenance

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/protocol"
)

// StateFolder is the name of Muster's own folder in a project.
const StateFolder = ".muster"

const (
	// The names of records start with one of these, and go on with the hash of their path.
	outputPrefix = "o-"
	hashPrefix   = "h-"
	// listPrefix starts the name of a list of inputs, which lasts only for one attempt.
	listPrefix = "l-"
)

// Project is a folder and its records.
type Project struct {
	Disk          filesys.Disk
	hashes        *Hashes
	Root, Records string
}

// Open gives the project in a folder. It reads nothing. Projects on one disk may share the hashes that they
// know, and one that is given nil has its own.
func Open(disk filesys.Disk, known *Hashes, folder string) (Project, error) {
	if known == nil {
		known = &Hashes{}
	}
	root, err := filesys.Absolute(folder)
	return Project{disk, known, root, filepath.Join(root, StateFolder, "outputs")}, err
}

// Key is how records name a path. Inside the project it does not depend on where the project lies.
func (p Project) Key(path string) string {
	key, _ := filesys.Within(p.Root, path)
	return key
}

// WithoutRoot takes where the project lies out of a text. It leaves a NUL byte, which no argument can hold.
func (p Project) WithoutRoot(text string) string {
	return strings.ReplaceAll(text, p.Root+string(filepath.Separator), "\x00")
}

func recordName(prefix, key string) string {
	sum := sha256.Sum256([]byte(key))
	return prefix + hex.EncodeToString(sum[:16])
}

func (p Project) recordPath(prefix, key string) string {
	return p.Records + string(filepath.Separator) + recordName(prefix, key)
}

// load reports false for a record that is missing or cannot be read.
func (p Project) load(path string, record proto.Message) bool {
	data, err := p.Disk.ReadFile(path)
	return err == nil && len(data) > 0 && proto.Unmarshal(data, record) == nil
}

// RecordOf gives the record of an output, or nil.
func (p Project) RecordOf(path string) *protocol.OutputRecord {
	key, record := p.Key(path), &protocol.OutputRecord{}
	if !p.load(p.RecordFile(path), record) || record.Path != key {
		return nil
	}
	return record
}

// RecordFile gives the file that holds the record of an output.
func (p Project) RecordFile(output string) string { return p.recordPath(outputPrefix, p.Key(output)) }

// ListFile gives a path for a list of inputs, from which one that is left behind is removed in the end.
func (p Project) ListFile(name string) string { return filepath.Join(p.Records, listPrefix+name) }

// ReplaceRecord writes the record of an output anew.
func (p Project) ReplaceRecord(output string, record *protocol.OutputRecord) error {
	return p.replace(p.RecordFile(output), record)
}

// AddToRecord merges fields into the record of an output, with one append.
func (p Project) AddToRecord(output string, fields *protocol.OutputRecord) error {
	return p.add(p.RecordFile(output), fields)
}

// replace writes a record anew. It does not rename a new file over the old, because ext4 starts writing such a file to the
// disk at once, which takes longer than a short job does.
func (p Project) replace(path string, record proto.Message) error {
	if err := p.Disk.RemoveAll(path); err != nil {
		return err
	}
	return p.add(path, record)
}

func (p Project) add(path string, record proto.Message) error {
	data, err := proto.Marshal(record)
	if err != nil {
		return err
	}
	return p.Disk.Append(path, data)
}

// PathOf gives the absolute path of a staged name.
func (p Project) PathOf(name string) string { return filepath.Join(p.Root, filepath.FromSlash(name)) }

// PrepareRecords makes the folder of records, and tells git to ignore it.
func (p Project) PrepareRecords() error {
	if err := p.Disk.MkdirAll(p.Records); err != nil {
		return err
	}
	ignore := filepath.Join(p.Root, StateFolder, ".gitignore")
	if _, err := p.Disk.Lstat(ignore); !filesys.IsAbsent(err) {
		return err
	}
	return p.Disk.Append(ignore, []byte("*\n"))
}

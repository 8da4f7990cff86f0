package files

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
)

const (
	stateFolder = ".muster"
	// The names of records start with one of these, and go on with the hash of their path.
	outputPrefix = "o-"
	hashPrefix   = "h-"
	// listPrefix starts the name of a list of inputs, which lasts only for one attempt.
	listPrefix = "l-"
)

// Keeper looks after the files of any number of jobs and projects at once.
type Keeper struct {
	disk   Disk
	hashes hashes
}

// New makes a keeper of the files on a disk.
func New(disk Disk) *Keeper { return &Keeper{disk: disk} }

// project is a folder and its records.
type project struct {
	disk          Disk
	hashes        *hashes
	root, records string
}

func (k *Keeper) project(folder string) (project, error) {
	root, err := absolute(folder)
	return project{k.disk, &k.hashes, root, filepath.Join(root, stateFolder, "outputs")}, err
}

func absolute(folder string) (string, error) { return filepath.Abs(cmp.Or(folder, ".")) }

// within gives a path relative to a folder, if it is that folder or lies in it. Both must be clean.
func within(folder, path string) (string, bool) {
	if path == folder {
		return ".", true
	}
	return strings.CutPrefix(path, strings.TrimSuffix(folder, string(filepath.Separator))+string(filepath.Separator))
}

// key is how records name a path. Inside the project it does not depend on where the project lies.
func (p project) key(path string) string {
	key, _ := within(p.root, path)
	return key
}

// withoutRoot takes where the project lies out of a text. It leaves a NUL byte, which no argument can hold.
func (p project) withoutRoot(text string) string {
	return strings.ReplaceAll(text, p.root+string(filepath.Separator), "\x00")
}

func recordName(prefix, key string) string {
	sum := sha256.Sum256([]byte(key))
	return prefix + hex.EncodeToString(sum[:16])
}

func (p project) recordPath(prefix, key string) string {
	return p.records + string(filepath.Separator) + recordName(prefix, key)
}

// load reports false for a record that is missing or cannot be read.
func (p project) load(path string, record proto.Message) bool {
	data, err := p.disk.ReadFile(path)
	return err == nil && len(data) > 0 && proto.Unmarshal(data, record) == nil
}

// recordOf gives the record of an output, or nil.
func (p project) recordOf(path string) *protocol.OutputRecord {
	key, record := p.key(path), &protocol.OutputRecord{}
	if !p.load(p.recordPath(outputPrefix, key), record) || record.Path != key {
		return nil
	}
	return record
}

// replace writes a record anew. It does not rename a new file over the old, because ext4 starts writing such a file to the
// disk at once, which takes longer than a short job does.
func (p project) replace(path string, record proto.Message) error {
	if err := p.disk.RemoveAll(path); err != nil {
		return err
	}
	return p.add(path, record)
}

func (p project) add(path string, record proto.Message) error {
	data, err := proto.Marshal(record)
	if err != nil {
		return err
	}
	return p.disk.Append(path, data)
}

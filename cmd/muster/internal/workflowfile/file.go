// Package workflowfile reads a workflow from YAML or JSON.
//
// It checks the file's form: keys, types and units. Whether the steps make a sound graph is for the
// cluster to say, and [File.Locate] leads its refusal back to a line.
//
// It uses go.yaml.in/yaml, whose nodes and errors carry positions, and which parses 100,000 steps in less than half of the time
// and memory that goccy/go-yaml takes.
package workflowfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/cmd/muster/internal/starttime"
	"github.com/muster/muster/messages"
)

// File is a workflow, and where in its file each part was written.
type File struct {
	// Folder is the absolute path of the folder that it lies in.
	Folder   string
	Workflow *messages.Workflow
	// StartAt is what the workflow's StartAt was made from.
	StartAt starttime.Time
	// Sheets are the lists and tables that the file names.
	Sheets []*items.Sheet
	// Texts says how the commands, variables, paths and items were typed. It has a list for each list, and a list of
	// one for each other value.
	Texts [][]Text

	path  string
	top   position
	steps []position
}

// A position is the line of a mapping and of each of its keys.
type position struct {
	line int
	keys []keyLine
}

type keyLine struct {
	key  string
	line int
}

func (p position) of(key string) (line int, ok bool) {
	for _, k := range p.keys {
		if k.key == key {
			return k.line, true
		}
	}
	return p.line, false
}

// Load reads the file at path, and the lists, tables and patterns that it names. Paths in the result
// are absolute. An error in the file starts with path and the line.
func Load(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the workflow file: %w", err)
	}
	defer func() { _ = source.Close() }()
	// A path such as /dev/stdin, or one from a shell's <(...), is a stream with no folder of its own.
	if slices.Contains([]string{"/dev", "/dev/fd", "/proc/self/fd"}, filepath.Dir(path)) {
		return Read(source, path)
	}
	return decode(source, &decoder{path: path, dir: filepath.Dir(path), name: defaultName(path)})
}

// Read is [Load] for a stream, which errors call by this title. It has no folder and no name, so relative paths start
// at the current directory, and the workflow is by default named as a command would be.
func Read(source io.Reader, title string) (*File, error) {
	return decode(source, &decoder{path: title, dir: "."})
}

func decode(source io.Reader, d *decoder) (_ *File, err error) {
	if d.dir, err = filepath.Abs(d.dir); err != nil {
		return nil, fmt.Errorf("cannot find the folder of %s: %w", d.path, err)
	}
	root := d.document(source)
	if d.err != nil {
		return nil, d.err
	}
	file := d.file(root)
	if d.err != nil {
		return nil, d.err
	}
	file.Sheets = d.sheets
	file.Texts = d.notes
	return file, nil
}

// defaultName is the file's name less its extension, unless that would read as an id or as "last".
func defaultName(path string) string {
	base := filepath.Base(path)
	name := strings.TrimSuffix(base, filepath.Ext(base))
	if strings.Trim(name, "+-0123456789") == "" || name == "last" {
		return base
	}
	return name
}

// Locate puts the file and line before a [*messages.Refusal] that names a step or a field, and keeps
// it in the chain. Any other error, or nil, comes back as it is.
func (f *File) Locate(err error) error {
	refusal, _ := errors.AsType[*messages.Refusal](err)
	step, field := int(refusal.GetStep()), refusal.GetField()
	if step == 0 && field == "" {
		return err
	}
	line, atTop := f.top.of(field)
	if step >= 1 && step <= len(f.steps) {
		own, written := f.steps[step-1].of(field)
		if inherited := atTop && (field == "cwd" || field == "env"); written || !inherited {
			line = own
		}
	}
	return fmt.Errorf("%s:%d: %w", f.path, line, err)
}

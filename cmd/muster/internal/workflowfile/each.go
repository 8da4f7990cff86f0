package workflowfile

import (
	"io"
	"os"
	"path/filepath"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/messages"
)

// An each is a step's source of items while it is read.
type each struct {
	source *messages.Source
	from   string
	cwd    string // the step's
}

var eachKeys = keys[*each]{
	"items": func(d *decoder, e *each, f field) {
		e.source = &messages.Source{Values: d.texts(f, "a list, like [a, b]")}
	},
	"array": func(d *decoder, e *each, f field) { e.source = d.array(f) },
	"glob":  func(d *decoder, e *each, f field) { e.source = d.glob(f, e.cwd) },
	"csv":   func(d *decoder, e *each, f field) { e.source = d.readItems(f, items.CSV) },
	"lines": func(d *decoder, e *each, f field) { e.source = d.readItems(f, items.Lines) },
	"from":  func(d *decoder, e *each, f field) { e.from = d.scalar(f, "the name of one step") },
}

func (d *decoder) each(f field, cwd string) *messages.Each {
	const oneOf = "one of items, array, glob, csv, lines and from"
	fields := d.mapping(f, "a mapping with "+oneOf+", like {items: [a, b]}")
	if len(fields) != 1 {
		d.failAt(f.line, "each takes exactly %s, but has %d keys", oneOf, len(fields))
	}
	e := &each{cwd: cwd}
	eachKeys.apply(d, e, f.key, fields)
	if e.source == nil {
		if e.from == "" {
			d.failAt(f.line, "from is empty; name the step whose output gives the items")
		}
		return &messages.Each{From: e.from}
	}
	d.count(f, e.source)
	return &messages.Each{Sources: []*messages.Source{e.source}}
}

// count holds all the steps together to the limits, before a file named many times fills memory.
func (d *decoder) count(f field, source *messages.Source) {
	d.items += len(source.Values) / max(1, len(source.Columns))
	for _, value := range source.Values {
		d.itemBytes += len(value) + 1
	}
	if d.items > messages.MaxJobs || d.itemBytes > messages.MaxItemBytes {
		d.failAt(f.line, "the workflow's items are over the limit of %d jobs or %d GiB; split it",
			messages.MaxJobs, messages.MaxItemBytes>>30)
	}
}

func (d *decoder) array(f field) *messages.Source {
	source, err := items.Array(d.scalar(f, "a range like 1-100"))
	if err != nil {
		d.failAt(f.line, "%w", err)
	}
	return source
}

// glob matches from the file's folder. A step that runs elsewhere gets absolute paths.
func (d *decoder) glob(f field, cwd string) *messages.Source {
	pattern := d.text(f)
	source, err := items.Glob(d.dir, pattern)
	d.check(f, err)
	if filepath.Clean(cwd) != d.dir && !filepath.IsAbs(pattern) {
		for i, path := range source.GetValues() {
			// Not joined, since cleaning would change what .. means after a symbolic link.
			source.Values[i] = d.dir + "/" + path
		}
	}
	return source
}

func (d *decoder) readItems(f field, read func(io.Reader, string) (*messages.Source, error)) *messages.Source {
	path := d.absolutePath(f)
	if d.err != nil {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		d.check(f, err)
		return nil
	}
	defer func() { _ = file.Close() }()
	source, err := read(file, path)
	d.check(f, err)
	return source
}

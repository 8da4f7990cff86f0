package workflowfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/messages"
)

// An each is a step's source of items while it is read.
type each struct {
	source *messages.Source
	grid   []*messages.Source
	from   string
	follow []string
	cwd    string // the step's
	// table is the key csv, which is read once it is known whether the file has a header.
	table    field
	noHeader bool
}

var eachKeys = keys[*each]{
	"items":     func(d *decoder, e *each, f field) { e.source = d.itemList(f, "a list, like [a, b]") },
	"array":     func(d *decoder, e *each, f field) { e.source = d.array(f) },
	"glob":      func(d *decoder, e *each, f field) { e.source = d.glob(f, e.cwd) },
	"csv":       func(_ *decoder, e *each, f field) { e.table = f },
	"no_header": func(d *decoder, e *each, f field) { e.noHeader = d.boolean(f) },
	"lines":     func(d *decoder, e *each, f field) { e.source = d.readItems(f, items.Lines) },
	"grid":      func(d *decoder, e *each, f field) { e.grid = d.grid(f) },
	"from":      func(d *decoder, e *each, f field) { e.from = d.from(f) },
	"follow":    func(d *decoder, e *each, f field) { e.follow = d.follow(f) },
}

func (d *decoder) each(f field, cwd string) *messages.Each {
	const oneOf = "one of items, array, glob, csv, lines, grid, from and follow"
	fields := d.mapping(f, "a mapping with "+oneOf+", like {items: [a, b]}")
	sources := len(fields)
	saysHeader := slices.ContainsFunc(fields, func(f field) bool { return f.key == "no_header" })
	if saysHeader {
		sources--
	}
	if sources != 1 {
		d.failAt(f.line, "each takes exactly %s, but has %d keys; a table with no header is {csv: FILE, no_header: true}", oneOf, sources)
	}
	e := &each{cwd: cwd}
	eachKeys.apply(d, e, f.key, fields)
	switch {
	case e.table.Node != nil && e.noHeader:
		e.source = d.readItems(e.table, items.CSVWithoutHeader)
	case e.table.Node != nil:
		e.source = d.readItems(e.table, items.CSV)
	case saysHeader:
		d.failAt(f.line, "no_header goes only with csv; remove it")
	}
	read := &messages.Each{Sources: e.grid, From: e.from, Follow: e.follow}
	if e.source != nil {
		read.Sources = []*messages.Source{e.source}
	}
	for _, source := range read.Sources {
		d.count(f, source)
	}
	return read
}

func (d *decoder) from(f field) string {
	name := d.scalar(f, "the name of one step")
	if name == "" {
		d.failAt(f.line, "from is empty; name the step whose output gives the items")
	}
	return name
}

func (d *decoder) follow(f field) []string {
	names := d.stepNames(f)
	if len(names) == 0 {
		d.failAt(f.line, "follow is empty; name the step whose items go on to this one")
	}
	return names
}

func (d *decoder) itemList(f field, want string) *messages.Source {
	source := &messages.Source{Values: d.texts(f, want)}
	d.noteList(f, Item, source.Values)
	return source
}

// count checks the items of all steps so far against the limits, so that a file that is named many times cannot fill
// memory.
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
	d.check(f, explainUnexpanded(pattern, err))
	if filepath.Clean(cwd) != d.dir && !filepath.IsAbs(pattern) {
		for i, path := range source.GetValues() {
			// filepath.Join is not used, because cleaning the path would change what .. means after a symbolic link.
			source.Values[i] = d.dir + "/" + path
		}
	}
	return source
}

func (d *decoder) readItems(f field, format items.Format) *messages.Source {
	path := d.absolutePath(f)
	if d.err != nil {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		d.check(f, explainUnexpanded(f.Value, err))
		return nil
	}
	defer func() { _ = file.Close() }()
	sheet, err := items.Read(file, path, format)
	if err != nil {
		d.check(f, err)
		return nil
	}
	d.sheets = append(d.sheets, sheet)
	return sheet.Source
}

// explainUnexpanded adds the likely cause to an error in finding a path that was written as for a shell.
func explainUnexpanded(path string, err error) error {
	if err != nil && (strings.HasPrefix(path, "~") || strings.Contains(path, "$")) {
		return fmt.Errorf("%w; only a shell expands ~ and $NAME, so write the path in full or from this file's folder", err)
	}
	return err
}

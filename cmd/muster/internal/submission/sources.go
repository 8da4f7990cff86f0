package submission

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/items"
	"github.com/muster/muster/messages"
)

// The separators of GNU parallel. With a plus, a source is paired with the one before it.
const (
	valuesFollow = ":::"
	filesFollow  = "::::"
)

func isSeparator(word string) bool {
	word = strings.TrimSuffix(word, "+")
	return word == valuesFollow || word == filesFollow
}

// cutAtSeparator gives the words before the first separator, and the rest.
func cutAtSeparator(words []string) (before, rest []string) {
	if at := slices.IndexFunc(words, isSeparator); at >= 0 {
		return words[:at], words[at:]
	}
	return words, nil
}

// sourceReader collects a step's sources, in the order of the command line.
type sourceReader struct {
	stdin     io.Reader
	nul       bool
	noHeader  bool
	patience  *patience
	sheets    []*items.Sheet
	sources   []*messages.Source
	readStdin bool
}

func (r *sourceReader) addFlags(sources []flagSource) error {
	format := items.CSV
	if r.noHeader {
		if !slices.ContainsFunc(sources, func(source flagSource) bool { return source.csv != "" }) {
			return errors.New("--no-header says how the file of --csv is read, and there is none; add --csv FILE")
		}
		format = items.CSVWithoutHeader
	}
	for _, source := range sources {
		if source.array != nil {
			r.sources = append(r.sources, source.array)
		} else if err := r.addFile(source.csv, format, false); err != nil {
			return err
		}
	}
	return nil
}

// addWords reads words that start with a separator.
func (r *sourceReader) addWords(words []string) error {
	format := items.Lines
	if r.nul {
		format = items.NulSeparated
	}
	for len(words) > 0 {
		separator, zip := strings.CutSuffix(words[0], "+")
		if zip && len(r.sources) == 0 {
			return fmt.Errorf("%s pairs its items with those of the list before it, and there is none; write %s", words[0], separator)
		}
		var group []string
		group, words = cutAtSeparator(words[1:])
		if separator == valuesFollow {
			r.sources = append(r.sources, &messages.Source{Values: group, Zip: zip})
			continue
		}
		if len(group) == 0 {
			return fmt.Errorf("%s needs a file of items after it, or - for standard input", filesFollow)
		}
		for _, path := range group {
			if err := r.addFile(path, format, zip); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *sourceReader) addFile(path string, format items.Format, zip bool) error {
	from := r.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("cannot read the items: %w", err)
		}
		defer func() { _ = file.Close() }()
		from = file
	} else if r.readStdin {
		return errors.New("standard input can be read only once; put one of the lists in a file")
	} else {
		path, r.readStdin = "standard input", true
	}
	stop := r.patience.watch(from, path)
	sheet, err := items.Read(from, path, format)
	stop()
	if err != nil {
		return err
	}
	sheet.Zip = zip
	r.sources = append(r.sources, sheet.Source)
	r.sheets = append(r.sheets, sheet)
	return nil
}

package plan

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/messages"
)

// MaxColumns bounds the values in one item, and in all the items of one job.
const MaxColumns = 16_384

// source is one of a step's sources. Item i, from 0, takes its row i / period % rows.
type source struct {
	spec         *messages.Source
	rows, period int64
	width        int
}

// Rows gives a row, from 0, of an uploaded table.
type Rows func(upload string, row int64, width int) ([]string, error)

// Upload is an uploaded table as a step describes it.
type Upload struct {
	ID      string
	Rows    int64
	Columns int
}

// Uploads lists the uploaded tables that the step uses, which may be those of its origin.
func (s *Step) Uploads() []Upload {
	var uploads []Upload
	for _, source := range s.sources {
		if table := source.spec.Upload; table != nil {
			uploads = append(uploads, Upload{table.Id, table.Rows, source.width})
		}
	}
	return uploads
}

// OnlyUpload gives the id of the uploaded table whose rows are the step's items, or "" if they are made in another way.
func (s *Step) OnlyUpload() string {
	if len(s.sources) != 1 {
		return ""
	}
	return s.sources[0].spec.Upload.GetId()
}

// HasItemsAtHand reports whether the step's items can be had from the plan alone.
func (s *Step) HasItemsAtHand() bool { return !s.HasLateItems() && len(s.Uploads()) == 0 }

// ItemsPerJob is how many items each job takes, though the last may have fewer.
func (s *Step) ItemsPerJob() int64 { return int64(max(1, s.Spec.ItemsPerJob)) }

// JobsFor gives how many jobs it takes to run this many items.
func (s *Step) JobsFor(items int64) int64 { return (items + s.ItemsPerJob() - 1) / s.ItemsPerJob() }

// Item returns the values for the job with this index, counted from 1: the values of each of its items in turn. It must
// not be called for a step with late items.
func (s *Step) Item(index int64, uploaded Rows) ([]string, error) {
	return s.ItemInto(nil, index, uploaded)
}

// ItemInto is [Step.Item], but overwrites values if they have room.
func (s *Step) ItemInto(values []string, index int64, uploaded Rows) ([]string, error) {
	if s.IsGang() {
		// Only the mappers have items. The first job is the master.
		index--
		if index == 0 {
			return nil, nil
		}
	}
	first := (index - 1) * s.ItemsPerJob()
	count := max(0, min(s.ItemsPerJob(), s.items-first))
	values = values[:0]
	if room := int(count) * len(s.Columns); values == nil || cap(values) < room {
		values = make([]string, 0, room)
	}
	for number := first; number < first+count; number++ {
		var err error
		values, err = s.appendItem(values, number, uploaded)
		if err != nil {
			return nil, err
		}
	}
	return values, s.Adopt(values)
}

// appendItem adds the values of the item with this number, from 0.
func (s *Step) appendItem(item []string, number int64, uploaded Rows) ([]string, error) {
	for _, source := range s.sources {
		row := number / source.period % source.rows
		switch spec := source.spec; {
		case spec.Range != nil:
			number := spec.Range.First + row*stride(spec.Range)
			if spec.Range.Width == 0 {
				item = append(item, strconv.FormatInt(number, 10))
			} else {
				item = append(item, fmt.Sprintf("%0*d", spec.Range.Width, number))
			}
		case spec.Upload != nil:
			values, err := uploaded(spec.Upload.Id, row, source.width)
			if err != nil {
				return nil, err
			}
			item = append(item, values...)
		default:
			item = append(item, spec.Values[int(row)*source.width:][:source.width]...)
		}
	}
	return item, nil
}

func (s *Step) compileItems() error {
	if len(s.Follow) > 0 {
		return s.inheritItems()
	}
	each := s.Spec.Each
	if each.GetFrom() != "" {
		if len(each.Sources) > 0 {
			return s.invalid("each", "each takes from or a list of items, not both")
		}
		s.Columns = []string{""}
		return nil
	}
	for i, spec := range each.GetSources() {
		next, err := s.compileSource(spec)
		if err != nil {
			return s.invalid("each", "%v", err)
		}
		if spec.Zip && i == 0 {
			return s.invalid("each", "the first source has none before it to be paired with")
		}
		if spec.Zip && next.rows != s.sources[i-1].rows {
			return s.invalid("each", "paired sources must be equally long, but source %d has %d items and source %d has %d",
				i, s.sources[i-1].rows, i+1, next.rows)
		}
		s.sources = append(s.sources, next)
		s.Columns = append(s.Columns, spec.Columns...)
		if len(spec.Columns) == 0 {
			s.Columns = append(s.Columns, "")
		}
	}
	if len(s.Columns) > MaxColumns {
		return s.invalid("each", "an item has %d values, over the limit of %d", len(s.Columns), MaxColumns)
	}
	if s.IsFunction() && len(s.Columns) > 1 {
		return s.invalid("each", "a function has one argument, but an item has %d values", len(s.Columns))
	}
	s.Jobs = 1
	for i := len(s.sources) - 1; i >= 0; i-- {
		s.sources[i].period = s.Jobs
		if !s.sources[i].spec.Zip {
			s.Jobs = min(s.Jobs*s.sources[i].rows, messages.MaxJobs+1)
		}
	}
	return nil
}

// compileItemsPerJob divides the items among jobs and corrects s.Jobs, which compileItems set to one job for each item.
func (s *Step) compileItemsPerJob() error {
	const field = "items_per_job"
	s.items = s.Jobs
	switch perJob := int64(s.Spec.ItemsPerJob); {
	case perJob == 0:
		return nil
	case perJob < 0:
		return s.invalid(field, "items_per_job cannot be negative")
	case s.IsFunction():
		return s.invalid(field, "a function has one argument, so it takes one item a job; make each item a list")
	case s.IsGang():
		return s.invalid(field, "a gang takes no items, so -n (items_per_job) has no meaning for it")
	case len(s.Columns) == 0:
		return s.invalid(field, "-n (items_per_job) shares out items, and there are none; give them with :::, "+
			"with :::: - for standard input, or with each in a workflow file")
	case perJob*int64(len(s.Columns)) > MaxColumns:
		return s.invalid(field, "with %d items a job has %d values, over the limit of %d", perJob, perJob*int64(len(s.Columns)), MaxColumns)
	case s.items > messages.MaxJobs:
		return s.invalid("each", "the step has more than the limit of %d items", messages.MaxJobs)
	}
	s.Jobs = s.JobsFor(s.items)
	return nil
}

func (s *Step) compileSource(spec *messages.Source) (source, error) {
	if spec == nil {
		return source{}, errors.New("a source is empty")
	}
	compiled := source{spec: spec, width: max(1, len(spec.Columns))}
	switch r := spec.Range; {
	case r != nil && (spec.Upload != nil || compiled.width > 1), len(spec.Values) > 0 && (r != nil || spec.Upload != nil):
		return compiled, errors.New("a source is one of a range, values and an upload")
	case r != nil:
		if r.Last < r.First || r.Stride < 0 || r.Width < 0 || r.Width > 20 {
			return compiled, fmt.Errorf("the range from %d to %d must run upwards, and be at most 20 digits wide", r.First, r.Last)
		}
		compiled.rows = int64(min(uint64(r.Last-r.First)/uint64(stride(r)), messages.MaxJobs)) + 1
	case spec.Upload != nil:
		compiled.rows = min(max(0, spec.Upload.Rows), messages.MaxJobs+1)
	case len(spec.Values)%compiled.width != 0:
		return compiled, fmt.Errorf("%d values do not fill rows of %d columns", len(spec.Values), compiled.width)
	default:
		compiled.rows = int64(len(spec.Values) / compiled.width)
	}
	for i, value := range spec.Values {
		if len(value) > messages.MaxPackedValue {
			return compiled, fmt.Errorf("item %d is over the limit of %d MiB", i/compiled.width+1, messages.MaxPackedValue>>20)
		}
		if !s.takesAnyBytes() && strings.ContainsRune(value, 0) {
			return compiled, fmt.Errorf("item %d holds a NUL byte, which no program can be given", i/compiled.width+1)
		}
	}
	return compiled, nil
}

func stride(r *messages.Range) int64 { return max(1, r.Stride) }

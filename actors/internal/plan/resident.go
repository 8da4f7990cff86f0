package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// IsResident reports whether the step's command is started once, and handed one job after another.
func (s *Step) IsResident() bool { return s.Spec.Resident }

// takesAnyBytes reports whether the step's items may hold NUL bytes, as they reach no command line.
func (s *Step) takesAnyBytes() bool { return s.IsFunction() || s.IsResident() }

func (s *Step) checkResident() error {
	const field = "resident"
	spec := s.Spec
	if err := CheckName(spec.ResidentGroup); err != nil {
		return s.invalid("resident_group", "the name of the resident group %v", err)
	}
	switch {
	case !spec.Resident && spec.ResidentGroup != "":
		return s.invalid("resident_group", "a resident group shares resident programs, and the step is not resident; set resident too")
	case !spec.Resident:
		return nil
	case s.IsFunction():
		return s.invalid(field, "a function already runs in a process that stays; resident is for commands")
	case s.IsGang():
		return s.invalid(field, "the members of a gang start together and run one job each, so they cannot be resident; leave one of the two out")
	case spec.Exclusive:
		return s.invalid(field, "a resident program outlives its jobs, so it cannot be held to the lease of an exclusive one; leave one of the two out")
	case spec.Each != nil && len(spec.Gather)+len(spec.GatherAny) > 0:
		return s.invalid(field, "a resident program gets one input for each job, so its step takes each or gather, not both")
	}
	return nil
}

// ResidentInput gives the encoded input of a resident job with these values. An item of one column is its value, and one of
// several is a JSON object. With items_per_job, the input is a JSON array of the job's items.
func (s *Step) ResidentInput(values []string) ([]byte, error) {
	switch {
	case len(s.Columns) == 0:
		return []byte(s.Spec.Input), nil
	case len(s.Columns) == 1 && s.Spec.ItemsPerJob == 0:
		// This is not compressed, because the link does that where it pays.
		return append(append(make([]byte, 0, 1+len(values[0])), byte(wire.ValueBytes)), values[0]...), nil
	}
	if at := slices.IndexFunc(values, func(value string) bool { return !utf8.ValidString(value) }); at >= 0 {
		return nil, fmt.Errorf("the value %.40q is not UTF-8, so it cannot be put into JSON for a resident program; only an item that is "+
			"a single value can hold any bytes", values[at])
	}
	var text jsonText
	if s.Spec.ItemsPerJob == 0 {
		text.addItem(s.keysOfColumns(), values)
	} else {
		text.addItems(s.keysOfColumns(), values)
	}
	return wire.PackValue(wire.ValueBytes, text.Bytes(), messages.MaxValue+1)
}

// keysOfColumns gives each column its name, or its position from 1 if it has none or an earlier column has taken it.
func (s *Step) keysOfColumns() []string {
	keys := make([]string, len(s.Columns))
	taken := make(map[string]bool, len(keys))
	for i, key := range s.Columns {
		if key == "" || taken[key] {
			key = strconv.Itoa(i + 1)
		}
		for taken[key] {
			key += "_"
		}
		keys[i] = key
		taken[key] = true
	}
	return keys
}

// jsonText writes items on one line, with their columns in order, which a map would lose.
type jsonText struct{ bytes.Buffer }

func (t *jsonText) addItems(keys, values []string) {
	separator := byte('[')
	for item := range slices.Chunk(values, len(keys)) {
		t.WriteByte(separator)
		t.addItem(keys, item)
		separator = ','
	}
	t.WriteByte(']')
}

func (t *jsonText) addItem(keys, values []string) {
	if len(keys) == 1 {
		t.addString(values[0])
		return
	}
	separator := byte('{')
	for i, key := range keys {
		t.WriteByte(separator)
		t.addString(key)
		t.WriteByte(':')
		t.addString(values[i])
		separator = ','
	}
	t.WriteByte('}')
}

func (t *jsonText) addString(value string) {
	encoder := json.NewEncoder(t)
	encoder.SetEscapeHTML(false)
	// Encoding a string into memory cannot fail. The encoder ends it with a newline.
	_ = encoder.Encode(value)
	t.Truncate(t.Len() - 1)
}

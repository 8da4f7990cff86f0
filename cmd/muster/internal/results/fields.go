package results

import (
	"bytes"
	"encoding/json"
	"regexp"
)

// field is a member of a JSON object, with its value as the text of a cell.
type field struct{ name, text string }

// stringOrNonNumber matches strings too, so that the words inside them are passed over.
var stringOrNonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// fieldsOf gives the members of a text that is one JSON object, in their order. It gives none for any other text.
func fieldsOf(text []byte) (fields []field) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil
	}
	if !json.Valid(text) {
		// Python writes these words for a loss that has diverged, and the rest of such a job's row is still wanted.
		text = stringOrNonNumber.ReplaceAllFunc(text, quoteWord)
		if !json.Valid(text) {
			return nil
		}
	}
	// The text is valid, so the decoder cannot fail. It is used because a map would lose the order.
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, _ = decoder.Token()
	for decoder.More() {
		name, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		fields = append(fields, field{name.(string), cellOf(value)})
	}
	return fields
}

func quoteWord(match []byte) []byte {
	if match[0] == '"' {
		return match
	}
	return []byte(`"` + string(match) + `"`)
}

// cellOf gives a valid JSON value as text: a string without its quotes, nothing for null, and the rest as it was written.
// No number is ever parsed, so each keeps its digits.
func cellOf(value []byte) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value)
	return compact.String()
}

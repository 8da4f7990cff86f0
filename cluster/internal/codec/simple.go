package codec

import (
	"strconv"
	"strings"
)

// Whole numbers and short words are the commonest inputs and results, and package json takes longer over one of them than
// a short job takes to run. The functions here give exactly what it would, and leave every other value to it.

// longestSimple is the longest string that is handled here. It is well under the size from which values are compressed.
const longestSimple = 256

// encodeSimple gives the JSON of what pointer points to, or nil if that is not a simple value.
func encodeSimple(pointer any) []byte {
	switch value := pointer.(type) {
	case *int:
		return strconv.AppendInt(nil, int64(*value), 10)
	case *int64:
		return strconv.AppendInt(nil, *value, 10)
	case *string:
		if isPlainText(*value) {
			return []byte(`"` + *value + `"`)
		}
	}
	return nil
}

// decodeSimple reports whether the value was a simple one of the type that pointer points to, and has been stored there.
func decodeSimple(value []byte, pointer any) bool {
	switch target := pointer.(type) {
	case *int:
		return decodeInteger(value, target)
	case *int64:
		return decodeInteger(value, target)
	case *string:
		last := len(value) - 1
		if last < 1 || last > longestSimple || value[0] != '"' || value[last] != '"' {
			return false
		}
		text := string(value[1:last])
		if isPlainText(text) {
			*target = text
			return true
		}
	}
	return false
}

func decodeInteger[N int | int64](value []byte, target *N) bool {
	var room [len("-9223372036854775808")]byte
	if len(value) > len(room) {
		return false
	}
	parsed, err := strconv.ParseInt(string(value), 10, 64)
	// Writing the number again rules out what JSON does not allow, such as "+1" and "01", and a number too large for N.
	if err != nil || string(strconv.AppendInt(room[:0], int64(N(parsed)), 10)) != string(value) {
		return false
	}
	*target = N(parsed)
	return true
}

// isPlainText reports whether a string is short, and package json would escape nothing in it.
func isPlainText(text string) bool {
	return len(text) <= longestSimple && !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&'
	})
}

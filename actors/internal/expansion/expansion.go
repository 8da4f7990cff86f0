// Package expansion replaces the variables in a value of a step's expanded_env. It knows $NAME, ${NAME}, ${NAME:-text} and
// ${NAME:+text}, which mean what they do to a shell under "set -u", and $$ for a dollar sign.
//
// os.Expand would not do: it drops what is malformed without a word, and has no form for a variable that may be unset.
package expansion

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// maxDepth is how far braces may nest.
const maxDepth = 8

// Lookup gives a variable's value, and whether it is set.
type Lookup func(name string) (string, bool)

// part is literal text, if it has no name, or else a variable.
type part struct {
	text, name string
	// operator is ":-" or ":+" if the variable has an alternative.
	operator    string
	alternative []part
}

var (
	reference = regexp.MustCompile(`^\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(\}|:-|:\+))`)
	homeTilde = regexp.MustCompile(`(^|:)~(/|:|$)`)
)

func parse(text string) ([]part, error) {
	if homeTilde.MatchString(text) {
		return nil, errors.New("~ is not expanded; write $HOME")
	}
	parts, _, err := parseParts(text, 0)
	return parts, err
}

// parseParts parses to the end of the text or, inside braces, to just after the closing brace. It returns the remaining
// text.
func parseParts(text string, depth int) (parts []part, rest string, err error) {
	if depth > maxDepth {
		return nil, "", fmt.Errorf("braces nest deeper than the limit of %d", maxDepth)
	}
	special := "$"
	if depth > 0 {
		special = "$}"
	}
	for {
		at := strings.IndexAny(text, special)
		if at < 0 && depth > 0 {
			return nil, "", errors.New("a ${ has no closing }")
		}
		if at < 0 {
			return append(parts, part{text: text}), "", nil
		}
		parts = append(parts, part{text: text[:at]})
		if text[at] == '}' {
			return parts, text[at+1:], nil
		}
		var next part
		if next, text, err = parseDollar(text[at:], depth); err != nil {
			return nil, "", err
		}
		parts = append(parts, next)
	}
}

func parseDollar(text string, depth int) (p part, rest string, err error) {
	if rest, isEscape := strings.CutPrefix(text, "$$"); isEscape {
		return part{text: "$"}, rest, nil
	}
	match := reference.FindStringSubmatch(text)
	if match == nil {
		return p, "", fmt.Errorf("%.20q is not $NAME, ${NAME}, ${NAME:-text} or ${NAME:+text}; write $$ for a dollar sign", text)
	}
	p.name = match[1] + match[2]
	rest = text[len(match[0]):]
	if strings.HasPrefix(match[3], ":") {
		p.operator = match[3]
		p.alternative, rest, err = parseParts(rest, depth+1)
	}
	return p, rest, err
}

// Expand gives the text with its variables replaced, which must come to at most limit bytes.
func Expand(text string, lookup Lookup, limit int) (string, error) {
	parts, err := parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = write(&out, parts, lookup, limit)
	return out.String(), err
}

func write(out *strings.Builder, parts []part, lookup Lookup, limit int) error {
	for _, p := range parts {
		value, isSet := p.text, true
		if p.name != "" {
			value, isSet = lookup(p.name)
		}
		switch {
		case p.operator == ":-" && value == "", p.operator == ":+" && value != "":
			if err := write(out, p.alternative, lookup, limit); err != nil {
				return err
			}
		case !isSet && p.operator == "":
			return fmt.Errorf("$%.100s is not set for jobs on this worker; set it there, or write ${%.100s:-} if it may be empty", p.name, p.name)
		case out.Len()+len(value) > limit:
			return errors.New("the environment would be over the limit of its size")
		default:
			out.WriteString(value)
		}
	}
	return nil
}

package staging

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// pattern is a pattern of inputs.
type pattern struct {
	// base is what the paths in the folder of its first wildcard start with, and rest is the pattern from there on.
	base, rest string
}

func newPattern(step *plan.Step, typed string) pattern {
	base, rest := doublestar.SplitPattern(typed)
	return pattern{asFolder(jobfiles.Locate(step, base)), rest}
}

// prefix is the text with which every match starts.
func (p pattern) prefix() string {
	var literal strings.Builder
	for i := 0; i < len(p.rest) && !strings.ContainsRune("*?[{/", rune(p.rest[i])); i++ {
		if p.rest[i] == '\\' && i+1 < len(p.rest) {
			i++
		}
		literal.WriteByte(p.rest[i])
	}
	return p.base + literal.String()
}

// finds reports whether the pattern matches an entry, or a folder that holds it.
func (p pattern) finds(name string) bool {
	name, inside := strings.CutPrefix(name, p.base)
	if !inside {
		return false
	}
	if wire.IsFolder(p.rest) {
		name = jobfiles.Folder(name)
	}
	for name = strings.TrimSuffix(name, "/"); name != ""; name = jobfiles.Folder(name) {
		if doublestar.MatchUnvalidated(strings.TrimSuffix(p.rest, "/"), name) && p.spellsHidden(name) {
			return true
		}
	}
	return false
}

func (p pattern) findsFile(file *messages.StagedFile) bool { return p.finds(file.Path) }

// spellsHidden reports whether each hidden part of a match is asked for with its dot, as no wildcard matches that.
func (p pattern) spellsHidden(name string) bool {
	hidden := strings.Count("/"+name, "/.")
	return hidden == 0 || hidden <= strings.Count("/"+p.rest, "/.")+strings.Count(p.rest, "{.")+strings.Count(p.rest, ",.")
}

// mayFindIn reports whether the pattern could match an output that lies below its base, or anything in it.
func (p pattern) mayFindIn(output declaration) bool {
	if !output.folder {
		return p.finds(output.located())
	}
	// Alternatives may hold slashes, so they cannot be compared part by part.
	if strings.Contains(p.rest, "{") {
		return true
	}
	wanted := strings.Split(path.Clean(p.rest), "/")
	for i, part := range strings.Split(output.located()[len(p.base):], "/") {
		if i == len(wanted) || wanted[i] == "**" {
			break
		}
		if !doublestar.MatchUnvalidated(wanted[i], part) {
			return false
		}
	}
	return true
}

// sift gives the part of a list that passes a test. The answer for a long list is shared, since every job of a step may
// have the same pattern.
func sift[T any](w *workflow, subject any, list []T, keep func(T) bool) []T {
	const short, entry = 64, 40
	load := func() (kept []T, weight int, err error) {
		for _, element := range list {
			if keep(element) {
				kept = append(kept, element)
			}
		}
		return kept, entry * len(kept), nil
	}
	if len(list) <= short {
		kept, _, _ := load()
		return kept
	}
	kept, _ := remember(w, subject, load)
	return kept
}

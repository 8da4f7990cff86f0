package template

import "strings"

// A part is the piece of a path that a placeholder's suffix selects. The pieces are those of GNU
// parallel, which differ from package path's: nothing is cleaned, and ".rc" is all extension.
type part uint8

const (
	wholePath   part = iota
	noExtension      // {.}
	baseName         // {/}
	folder           // {//}
	stem             // {/.}
)

// cutSuffix splits what is between a placeholder's braces into the value's name and the part.
func cutSuffix(body string) (string, part) {
	for _, suffix := range []struct {
		text string
		part part
	}{{"/.", stem}, {"//", folder}, {"/", baseName}, {".", noExtension}} {
		if name, ok := strings.CutSuffix(body, suffix.text); ok {
			return name, suffix.part
		}
	}
	return body, wholePath
}

func (p part) of(path string) string {
	switch p {
	case noExtension:
		if i := strings.LastIndexAny(path, "/."); i >= 0 && path[i] == '.' {
			return path[:i]
		}
	case baseName:
		return path[strings.LastIndexByte(path, '/')+1:]
	case stem:
		return noExtension.of(baseName.of(path))
	case folder:
		return dirname(path)
	}
	return path
}

// dirname is the POSIX utility of that name.
func dirname(path string) string {
	trimmed := strings.TrimRight(path, "/")
	parent := strings.TrimRight(trimmed[:strings.LastIndexByte(trimmed, '/')+1], "/")
	switch {
	case parent != "":
		return parent
	case strings.HasPrefix(path, "/"):
		return "/"
	}
	return "."
}

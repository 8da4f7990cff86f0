package jobio

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/messages/wire"
)

// This file writes the files for which {name:list} stands.

func (j *Job) listText(list *wire.Files_List) (string, error) {
	made := j.assignment.Files.MadeInputs
	if list.First < 0 || list.Count < 0 || int(list.First)+int(list.Count) > len(made) || list.Marker == "" {
		return "", errors.New("a list of files is damaged")
	}
	var text strings.Builder
	for _, name := range made[list.First:][:list.Count] {
		if strings.Contains(name, "\n") {
			return "", fmt.Errorf("%q holds a line break, so it cannot stand in a list of files", name)
		}
		text.WriteString(name + "\n")
	}
	return text.String(), nil
}

// writeLists gives the files paths that start with prefix.
func (j *Job) writeLists(prefix string) ([]string, error) {
	args := slices.Clone(j.assignment.Args)
	for i, list := range j.assignment.Files.Lists {
		path := fmt.Sprintf("%s-%d", prefix, i)
		name, err := plainName(j.cwd, path)
		if err != nil {
			return nil, err
		}
		text, err := j.listText(list)
		if err != nil {
			return nil, err
		}
		j.lists = append(j.lists, path)
		if err := errors.Join(j.project.Disk.RemoveAll(path), j.project.Disk.Append(path, []byte(text))); err != nil {
			return nil, fmt.Errorf("a list of its inputs cannot be written: %w", err)
		}
		for at := range args {
			args[at] = strings.ReplaceAll(args[at], list.Marker, name)
		}
	}
	return args, nil
}

var plainPath = regexp.MustCompile(`^[\w./+@-]+$`)

// plainName spells a path so that it needs no quoting in a script. The absolute form is preferred, since it still holds
// after a cd.
func plainName(cwd, path string) (string, error) {
	relative, _ := filepath.Rel(cwd, path)
	for _, name := range []string{filepath.ToSlash(path), filepath.ToSlash(relative)} {
		if plainPath.MatchString(name) {
			return name, nil
		}
	}
	return "", fmt.Errorf("a list of its inputs would lie at %q, which a script cannot be given; run the step inside the project's folder", path)
}

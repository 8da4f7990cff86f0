package files

import (
	"context"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cluster/internal/protocol"
)

const (
	// tidyEvery is how often a project's records are gone through, and how old one must be to be removed.
	tidyEvery = 24 * time.Hour
	// longestAttempt is how long a claim or a list is kept for an attempt that may still be running.
	longestAttempt = 90 * 24 * time.Hour
	tidiedName     = "tidied"
)

// Strays lists the outputs that earlier runs of a workflow made, that are still there, and that are not among the current
// ones. It takes paths that are absolute or start at the project, and gives them relative to the project where they lie in it.
func (k *Keeper) Strays(projectFolder, workflow string, current iter.Seq[string]) ([]string, error) {
	p, err := k.project(projectFolder)
	if err != nil {
		return nil, err
	}
	entries, err := p.disk.ReadDir(p.records)
	if isAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	wanted := make(map[string]bool, len(entries))
	for path := range current {
		wanted[recordName(outputPrefix, p.key(filepath.Clean(path)))] = true
	}
	var strays []string
	for _, entry := range entries {
		var record protocol.OutputRecord
		if !strings.HasPrefix(entry.Name(), outputPrefix) || wanted[entry.Name()] || !p.load(filepath.Join(p.records, entry.Name()), &record) {
			continue
		}
		if record.Workflow == workflow && !p.isGone(record.Path) {
			strays = append(strays, record.Path)
		}
	}
	slices.Sort(strays)
	return strays, nil
}

func (p project) isGone(key string) bool {
	_, err := p.disk.Lstat(Locate(p.disk, p.root, key))
	return isAbsent(err)
}

// Tidy removes the records of files that are gone, unless that was done within the last day. This is what bounds them.
func (k *Keeper) Tidy(ctx context.Context, projectFolder string) {
	p, err := k.project(projectFolder)
	if err != nil {
		return
	}
	mark := filepath.Join(p.records, tidiedName)
	if age, exists := p.ageOf(mark); exists && age < tidyEvery {
		return
	}
	entries, err := p.disk.ReadDir(p.records)
	if err != nil {
		return
	}
	for _, entry := range entries {
		if ctx.Err() != nil {
			return
		}
		if path := filepath.Join(p.records, entry.Name()); p.isStale(path) {
			_ = p.disk.RemoveAll(path)
		}
	}
	if p.disk.Append(mark, nil) == nil {
		_ = p.disk.Touch(mark)
	}
}

func (p project) ageOf(path string) (age time.Duration, exists bool) {
	info, err := p.disk.Stat(path)
	if err != nil {
		return 0, false
	}
	return p.disk.Now().Sub(info.ModTime()), true
}

func (p project) isStale(path string) bool {
	age, _ := p.ageOf(path)
	switch name := filepath.Base(path); {
	case age < tidyEvery:
		return false
	case strings.HasPrefix(name, hashPrefix):
		var record protocol.HashRecord
		return !p.load(path, &record) || p.isGone(record.Path)
	case strings.HasPrefix(name, outputPrefix):
		var record protocol.OutputRecord
		return p.load(path, &record) && (record.Success != nil || age > longestAttempt) && p.isGone(record.Path)
	default:
		return strings.HasPrefix(name, listPrefix) && age > longestAttempt
	}
}

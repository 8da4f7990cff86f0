package provenance

import (
	"context"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/cluster/internal/filesys"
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
func (p Project) Strays(workflow string, current iter.Seq[string]) ([]string, error) {
	entries, err := p.Disk.ReadDir(p.Records)
	if filesys.IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	wanted := make(map[string]bool, len(entries))
	for path := range current {
		wanted[recordName(outputPrefix, p.Key(filepath.Clean(path)))] = true
	}
	var strays []string
	for _, entry := range entries {
		var record protocol.OutputRecord
		if !strings.HasPrefix(entry.Name(), outputPrefix) || wanted[entry.Name()] || !p.load(filepath.Join(p.Records, entry.Name()), &record) {
			continue
		}
		if record.Workflow == workflow && !p.IsGone(record.Path) {
			strays = append(strays, record.Path)
		}
	}
	slices.Sort(strays)
	return strays, nil
}

// IsGone reports whether nothing is at the path that a key stands for.
func (p Project) IsGone(key string) bool {
	_, err := p.Disk.Lstat(filesys.Locate(p.Disk, p.Root, key))
	return filesys.IsAbsent(err)
}

// Tidy removes the records of files that are gone, unless that was done within the last day. This is what bounds them.
func (p Project) Tidy(ctx context.Context) {
	mark := filepath.Join(p.Records, tidiedName)
	if age, exists := p.AgeOf(mark); exists && age < tidyEvery {
		return
	}
	entries, err := p.Disk.ReadDir(p.Records)
	if err != nil {
		return
	}
	for _, entry := range entries {
		if ctx.Err() != nil {
			return
		}
		if path := filepath.Join(p.Records, entry.Name()); p.isStale(path) {
			_ = p.Disk.RemoveAll(path)
		}
	}
	if p.Disk.Append(mark, nil) == nil {
		_ = p.Disk.Touch(mark)
	}
}

// AgeOf gives the time since a file was last written.
func (p Project) AgeOf(path string) (age time.Duration, exists bool) {
	info, err := p.Disk.Stat(path)
	if err != nil {
		return 0, false
	}
	return p.Disk.Now().Sub(info.ModTime()), true
}

func (p Project) isStale(path string) bool {
	age, _ := p.AgeOf(path)
	switch name := filepath.Base(path); {
	case age < tidyEvery:
		return false
	case strings.HasPrefix(name, hashPrefix):
		var record protocol.HashRecord
		return !p.load(path, &record) || p.IsGone(record.Path)
	case strings.HasPrefix(name, outputPrefix):
		var record protocol.OutputRecord
		return p.load(path, &record) && (record.Success != nil || age > longestAttempt) && p.IsGone(record.Path)
	default:
		return strings.HasPrefix(name, listPrefix) && age > longestAttempt
	}
}

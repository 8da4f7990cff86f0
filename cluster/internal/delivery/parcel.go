package delivery

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// parcel is one declared output of a job, with what the job has put there. A worker chose the names in it.
type parcel struct {
	job *messages.Job
	cwd string
	// name is clean, has slashes, and starts at the workflow's folder.
	name     string
	isFolder bool
	// files holds the regular files.
	files []*messages.StagedFile
	top   entry
	// atHand names, for some contents, a file that had it when the output's path was last looked at.
	atHand map[provenance.Digest]string
}

// entry is a file, a link or, if it has no file, a folder.
type entry struct {
	file     *messages.StagedFile
	children map[string]*entry
}

// parcelsOf sorts what a job has made by its declared outputs. It refuses any name that lies in none of them.
func parcelsOf(job *messages.Job, cwd string, outputs []string) ([]*parcel, error) {
	var parcels []*parcel
	byName := map[string]*parcel{}
	for _, typed := range outputs {
		p := &parcel{job: job, cwd: cwd, name: path.Join(cwd, typed), isFolder: wire.IsFolder(typed)}
		if filesys.IsAbsolute(typed) || !isDeliverable(p.name) {
			continue
		}
		byName[p.name] = p
		parcels = append(parcels, p)
	}
	for _, file := range job.Outputs {
		if file.Path == wire.LargeResult && byName[file.Path] == nil {
			// This is the job's result, and no file of the workflow's folder.
			continue
		}
		var holder *parcel
		if isDeliverable(file.Path) {
			for name := path.Clean(file.Path); holder == nil && name != "."; name = path.Dir(name) {
				holder = byName[name]
			}
		}
		if holder == nil || !holder.add(file) {
			return nil, fmt.Errorf("its worker reported the file %.256q, which is no part of what the job declared", file.Path)
		}
	}
	for _, p := range parcels {
		if job.State == messages.State_STATE_SUCCEEDED && p.top.file == nil && p.top.children == nil {
			return nil, fmt.Errorf("the cluster has no file for %s", p.name)
		}
	}
	return parcels, nil
}

func isDeliverable(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	hasOtherSeparator := filepath.Separator != '/' && strings.ContainsAny(name, `\:`)
	return wire.IsStagedPath(name) && !strings.EqualFold(first, provenance.StateFolder) && !hasOtherSeparator
}

// add reports false for a file that is malformed, is there twice, or lies below a file or a link.
func (p *parcel) add(file *messages.StagedFile) bool {
	below := strings.Trim(strings.TrimPrefix(file.Path, p.name), "/")
	if p.isFolder != (below != "" || wire.IsFolder(file.Path)) {
		return false
	}
	at := &p.top
	for part := range strings.FieldsFuncSeq(below, func(r rune) bool { return r == '/' }) {
		if at.file != nil {
			return false
		}
		if at.children == nil {
			at.children = map[string]*entry{}
		}
		if at.children[part] == nil {
			at.children[part] = &entry{}
		}
		at = at.children[part]
	}
	switch {
	case wire.IsFolder(file.Path):
		return at.file == nil
	case at.file != nil || at.children != nil:
		return false
	case file.Link == "":
		if len(file.Hash) != sha256.Size || file.Size < 0 {
			return false
		}
		p.files = append(p.files, file)
	}
	at.file = file
	return true
}

// digest is the hash that a walk gives the entry once it is on a disk.
func (e *entry) digest() provenance.Digest {
	switch {
	case e.file.GetLink() != "":
		return provenance.HashOf("link", e.file.Link)
	case e.file != nil:
		return provenance.Digest(e.file.Hash)
	}
	sum := provenance.NewHasher("folder")
	for _, name := range slices.Sorted(maps.Keys(e.children)) {
		inner := e.children[name].digest()
		sum.Add(name, string(inner[:]))
	}
	return sum.Digest()
}

// lackingBytes is the size of the files whose content is not at hand.
func (p *parcel) lackingBytes() (bytes int64) {
	for _, file := range p.files {
		if p.atHand[provenance.Digest(file.Hash)] == "" {
			bytes += file.Size
		}
	}
	return bytes
}

package delivery

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// inMemory is the [stock] of a delivery to a simulated disk, which has neither links nor modes, and whose files are small.
type inMemory struct {
	provenance.Project
	contents map[wire.Hash][]byte
}

func (m *inMemory) gather(ctx context.Context, from messages.Client, parcels []*parcel, progress func(done int64)) (downloaded int64, err error) {
	var lacking []transfer.File
	for _, p := range parcels {
		for _, file := range p.files {
			lacking = append(lacking, transfer.File{Hash: wire.Hash(file.Hash), Size: file.Size, Name: file.Path})
		}
	}
	create := func(file transfer.File) (transfer.Target, error) {
		return &transfer.Buffer{Kept: func(content []byte) {
			m.contents[file.Hash] = content
			downloaded++
		}}, nil
	}
	err = transfer.Pull(ctx, transfer.ReadFrom(from), lacking, create, transfer.Options{Inline: true, Progress: func(done, _ int64) { progress(done) }})
	return downloaded, err
}

func (m *inMemory) expect([]*parcel) {}

func (m *inMemory) clear() error { return m.Disk.RemoveAll(m.PathOf(workFolder)) }

func (m *inMemory) close() { _ = m.Disk.RemoveAll(m.PathOf(incomingFolder)) }

func (m *inMemory) assemble(p *parcel) (string, error) {
	if err := m.Disk.MkdirAll(m.PathOf(workFolder)); err != nil {
		return "", err
	}
	return m.PathOf(assembled), m.build(&p.top, assembled)
}

func (m *inMemory) build(e *entry, name string) error {
	switch {
	case e.file.GetLink() != "":
		return messages.Refuse(messages.Refusal_CODE_INVALID, "%s is a link, and a simulated disk has none", e.file.Path)
	case e.file != nil:
		return m.Disk.Append(m.PathOf(name), m.contents[wire.Hash(e.file.Hash)])
	}
	if err := m.Disk.MkdirAll(m.PathOf(name)); err != nil {
		return err
	}
	for _, part := range slices.Sorted(maps.Keys(e.children)) {
		if err := m.build(e.children[part], path.Join(name, part)); err != nil {
			return err
		}
	}
	return nil
}

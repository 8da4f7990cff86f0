package files

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// inMemory is the [stock] of a delivery to a simulated disk, which has neither links nor modes, and whose files are small.
type inMemory struct {
	project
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
		return &buffered{kept: func(content []byte) {
			m.contents[file.Hash] = content
			downloaded++
		}}, nil
	}
	err = transfer.Pull(ctx, transfer.ReadFrom(from), lacking, create, transfer.Options{Inline: true, Progress: func(done, _ int64) { progress(done) }})
	return downloaded, err
}

type buffered struct {
	bytes.Buffer
	kept func(content []byte)
}

func (*buffered) Discard() {}

func (b *buffered) Keep() error {
	b.kept(b.Bytes())
	return nil
}

func (m *inMemory) expect([]*parcel) {}
func (m *inMemory) clear() error     { return m.disk.RemoveAll(m.pathOf(workFolder)) }
func (m *inMemory) close()           { _ = m.disk.RemoveAll(m.pathOf(incomingFolder)) }

func (m *inMemory) assemble(p *parcel) (string, error) {
	if err := m.disk.MkdirAll(m.pathOf(workFolder)); err != nil {
		return "", err
	}
	return m.pathOf(assembled), m.build(&p.top, assembled)
}

func (m *inMemory) build(e *entry, name string) error {
	switch {
	case e.file.GetLink() != "":
		return messages.Refuse(messages.Refusal_CODE_INVALID, "%s is a link, and a simulated disk has none", e.file.Path)
	case e.file != nil:
		return m.disk.Append(m.pathOf(name), m.contents[wire.Hash(e.file.Hash)])
	}
	if err := m.disk.MkdirAll(m.pathOf(name)); err != nil {
		return err
	}
	for _, part := range slices.Sorted(maps.Keys(e.children)) {
		if err := m.build(e.children[part], path.Join(name, part)); err != nil {
			return err
		}
	}
	return nil
}

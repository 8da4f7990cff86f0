package state

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// Features lists the features that the stored workflows use, or once did. The caller must not change it.
func (f *files) Features() []string { return f.dir.listedFeatures() }

// admitFeatures refuses features that this server lacks, and makes sure that the format file lists the others, so that
// no older release opens the directory.
func (f *files) admitFeatures(names []string) error {
	if len(names) == 0 {
		return nil
	}
	if missing := feature.Missing(names, f.understood); len(missing) > 0 {
		return fmt.Errorf("the state for %s was %w: it uses %s; upgrade Muster to open it", f.dir.root, ErrNewerFormat, feature.Phrase(missing))
	}
	f.onFeatures()
	return f.dir.listFeatures(names)
}

// admitTable admits the features that the table's keys list. It is needed for keys that arrived in a leader's snapshot
// instead of through the log.
func (f *files) admitTable() error {
	var names []string
	err := f.View(func(view actors.View) error {
		// No name holds the byte 0xff.
		view.Scan([]byte(feature.KeyPrefix), []byte(feature.KeyPrefix+"\xff"), func(key, _ []byte) bool {
			names = append(names, string(key[len(feature.KeyPrefix):]))
			return true
		})
		return nil
	})
	if err != nil {
		return err
	}
	return f.admitFeatures(names)
}

// admitEntries admits the features that the entries use. It must be called before they are appended, because any
// release would apply whatever it finds in the log.
func (f *files) admitEntries(entries []*raft.Log) error {
	for _, entry := range entries {
		if err := f.admitFeatures(featuresIn(entry)); err != nil {
			return err
		}
	}
	return nil
}

func featuresIn(entry *raft.Log) []string {
	// The search spares nearly every entry the cost of being decoded twice.
	if entry.Type != raft.LogCommand || !bytes.Contains(entry.Data, []byte(feature.KeyPrefix)) {
		return nil
	}
	batch := &wire.Batch{}
	if proto.Unmarshal(entry.Data, batch) != nil {
		return nil // An entry that cannot be decoded changes nothing when it is applied.
	}
	var names []string
	for _, write := range batch.Writes {
		if name, found := bytes.CutPrefix(write.Key, []byte(feature.KeyPrefix)); found {
			names = append(names, string(name))
		}
	}
	return names
}

// endIfOutdated passes an error on. If it says that the leader sent what this server lacks, the server is also told to
// end, because it can never catch up.
func (s *Store) endIfOutdated(err error) error {
	if errors.Is(err, ErrNewerFormat) {
		s.reportLost(err)
	}
	return err
}

func (d *directory) listedFeatures() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.features
}

// listFeatures adds to the format file, durably. A directory that is only being read just remembers them.
func (d *directory) listFeatures(names []string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := slices.Concat(d.features, names)
	slices.Sort(all)
	all = slices.Compact(all)
	if len(all) > len(d.features) && !d.readOnly {
		text := fmt.Sprintf(formatText, formatWithFeatures, d.serverID) + featuresWord + strings.Join(all, " ") + "\n"
		if err := d.writeFormat(text); err != nil {
			return err
		}
	}
	d.features = all
	return nil
}

// featuresInFormat gives nothing if the text of a format file lists no feature.
func featuresInFormat(text string) []string {
	_, names, _ := strings.Cut(text, "\n"+featuresWord)
	return strings.Fields(names)
}

package testkit

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

// checkForgotten demands that the deleting ends, and that it leaves no record of a forgotten workflow.
func (p *Pool) checkForgotten() {
	if !slices.ContainsFunc(slices.Collect(maps.Values(p.promises.workflows)), func(w *workflowFacts) bool { return w.forgotten }) {
		return
	}
	p.sim.Await("the records of forgotten workflows to be deleted", func() (done bool) {
		done = true
		p.data.Scan([]byte("x"), []byte("y"), func(_, _ []byte) bool {
			done = false
			return false
		})
		return done
	})
	p.data.Scan(nil, []byte{0xff}, func(key, value []byte) bool {
		id, known := p.data.owner(key, value)
		if key[0] == 'a' {
			known = p.promises.isKeyInUse(&wire.Write{Key: key, Value: value})
		}
		if w := p.promises.workflows[id]; !known || w != nil && w.forgotten {
			p.sim.Fatalf("a promise is broken: the record %q is left behind", key)
		}
		return true
	})
}

// owner returns the workflow that a record belongs to, or zero if it belongs to none. It reports false for a record
// that nothing accounts for.
func (d data) owner(key, value []byte) (id int64, known bool) {
	number := func(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }
	switch letter := key[0]; {
	case letter == 'c' || letter == 'h' || bytes.HasPrefix(key, []byte(feature.KeyPrefix)):
		return 0, true
	case letter == '2' || letter == '3':
		// The records for the reuse of staged jobs outlast their workflows.
		return 0, true
	case letter == 'q' || letter == 'v':
		// A schedule's status and its workflow are stored and removed together.
		return 0, d.Get(append([]byte{'q'}, key[1:]...)) != nil && d.Get(append([]byte{'v'}, key[1:]...)) != nil
	case strings.IndexByte("wdlisojpft15", letter) >= 0:
		return number(key[1:]), true
	case letter == 'e' || letter == 'g' || letter == 'y' || letter == 'z':
		return number(key[len(key)-8:]), true
	case letter == 'n' || letter == 'b':
		return ^number(key[len(key)-8:]), true
	case letter == 'k':
		return number(value[len(value)-8:]), true
	case letter == 'u':
		var upload wire.UploadRecord
		err := proto.Unmarshal(value, &upload)
		return upload.Workflow, err == nil
	case letter == 'r' && key[1] == 1:
		return number(key[2:]), true
	case letter == 'r':
		table, _, _ := bytes.Cut(key[1:], []byte{0})
		upload := append([]byte{'u'}, table...)
		if record := d.Get(upload); record != nil {
			return d.owner(upload, record)
		}
	}
	return 0, false
}

package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/muster/muster/cluster/internal/state/disk"
)

const (
	controlName = "control"
	controlSize = 512
	voteOffset  = 50
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

type controlData struct {
	salt                      uint32
	term, voteTerm            uint64
	vote                      string
	firstSegment, lastSegment uint64
	reached                   uint64
}

func (d controlData) encode() []byte {
	b := make([]byte, 4, controlSize)
	b = order.AppendUint32(b, d.salt)
	for _, n := range []uint64{d.term, d.voteTerm, d.firstSegment, d.lastSegment, d.reached} {
		b = order.AppendUint64(b, n)
	}
	b = order.AppendUint16(b, uint16(len(d.vote)))
	b = append(b, d.vote...)[:controlSize]
	order.PutUint32(b, crc32.Checksum(b[4:], castagnoli))
	return b
}

func readControl(path string) (controlData, error) {
	b, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return controlData{}, disk.Damaged(path, os.ErrNotExist)
	} else if err != nil {
		return controlData{}, err
	}
	if len(b) != controlSize || order.Uint32(b) != crc32.Checksum(b[4:], castagnoli) {
		return controlData{}, disk.Damaged(path, errors.New("wrong checksum"))
	}
	return controlData{
		salt:         order.Uint32(b[4:]),
		term:         order.Uint64(b[8:]),
		voteTerm:     order.Uint64(b[16:]),
		firstSegment: order.Uint64(b[24:]),
		lastSegment:  order.Uint64(b[32:]),
		reached:      order.Uint64(b[40:]),
		vote:         string(b[voteOffset:][:order.Uint16(b[48:])]),
	}, nil
}

// control is the control file, and raft's StableStore.
type control struct {
	drive disk.Drive
	mu    sync.Mutex
	file  *os.File // nil when read-only
	data  controlData
	// failure is set while the file may differ from data. It is read without mu, which is held across a sync.
	failure atomic.Pointer[error]
	// nextVoteTerm holds the term of a vote until raft sets the candidate, so that both are stored in one
	// atomic write.
	nextVoteTerm uint64
}

func (c *control) read() controlData {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.data
}

// update makes a change durable. After an error the change is forgotten.
func (c *control) update(change func(*controlData)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.data
	change(&next)
	if next == c.data && c.failure.Load() == nil {
		return nil
	}
	_, err := c.drive.WriteAt(c.file, next.encode(), 0)
	if err == nil {
		err = c.drive.Sync(c.file)
	}
	if err != nil {
		c.failure.Store(&err)
		return err
	}
	c.data = next
	c.failure.Store(nil)
	return nil
}

// settle makes sure that the file matches what raft was told.
func (c *control) settle() error { return c.update(func(*controlData) {}) }

func (c *control) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil {
		return nil
	}
	return c.file.Close()
}

// The keys that raft uses.
const (
	keyTerm     = "CurrentTerm"
	keyVoteTerm = "LastVoteTerm"
	keyVote     = "LastVoteCand"
)

// SetUint64 records the current term, or the term of the vote that Set is about to record.
func (c *control) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case keyTerm:
		// raft panics on an error here. Holding the term in memory is safe, because no vote is cast
		// and no entry is stored until it has been written.
		if err := c.update(func(d *controlData) { d.term = value }); err != nil {
			c.mu.Lock()
			c.data.term = value
			c.failure.Store(&err)
			c.mu.Unlock()
		}
	case keyVoteTerm:
		c.mu.Lock()
		c.nextVoteTerm = value
		c.mu.Unlock()
	default:
		return unknownKey(key)
	}
	return nil
}

// Set records a vote.
func (c *control) Set(key, value []byte) error {
	if string(key) != keyVote {
		return unknownKey(key)
	}
	if len(value) > controlSize-voteOffset {
		return fmt.Errorf("the address %q is longer than %d bytes", value, controlSize-voteOffset)
	}
	return c.update(func(d *controlData) { d.voteTerm, d.vote = c.nextVoteTerm, string(value) })
}

// GetUint64 gives the current term or the term of the last vote.
func (c *control) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case keyTerm:
		return c.read().term, nil
	case keyVoteTerm:
		return c.read().voteTerm, nil
	}
	return 0, unknownKey(key)
}

// Get gives the last vote, or nil.
func (c *control) Get(key []byte) ([]byte, error) {
	if string(key) != keyVote {
		return nil, unknownKey(key)
	}
	if vote := c.read().vote; vote != "" {
		return []byte(vote), nil
	}
	return nil, nil
}

func unknownKey(key []byte) error { return fmt.Errorf("the control file has no place for %q", key) }

// RaiseTerm makes the current term at least term.
func (l *Log) RaiseTerm(term uint64) error {
	return l.control.update(func(d *controlData) { d.term = max(d.term, term) })
}

// Votes gives the store of raft's term and vote.
func (l *Log) Votes() raft.StableStore { return l.control }

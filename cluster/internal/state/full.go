package state

import (
	"fmt"
	"time"
)

// diskPoll is how often a store that could not write tries again.
const diskPoll = 250 * time.Millisecond

// DiskError says why this server cannot store batches, such as a full disk, or is nil. It names the file. It is set
// before a commit fails or a term ends for that reason, and lasts until there is room for what failed.
func (s *Store) DiskError() error {
	if err := s.log.Err(); err != nil {
		return err
	}
	return s.table.Stalled()
}

// Lost returns a channel that delivers one error if the store's files are deleted or moved, or the leader sends
// what this release cannot read. From then on the server can store nothing.
func (s *Store) Lost() <-chan error { return s.lost }

// reportLost keeps the first cause, and never waits for a receiver.
func (s *Store) reportLost(cause error) {
	select {
	case s.lost <- cause:
	default:
	}
}

func (s *Store) explainLoss(cause error) error {
	advice := "put it back, restore a backup or join the cluster again"
	if s.private() {
		advice = "put it back to resume, or else run the work again"
	}
	return fmt.Errorf("%w, so nothing more can be stored; %s", cause, advice)
}

// watchDisk polls the disk, so that the store notices free space even while nothing is committed. It also keeps the
// log's record of its last index current.
func (s *Store) watchDisk() {
	ticker := time.NewTicker(diskPoll)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ticker.C:
		case <-s.closing:
			return
		}
		if err := s.log.CheckPresent(); err != nil {
			s.reportLost(s.explainLoss(err))
			return
		}
		s.log.NoteEnd()
		if s.log.Err() != nil {
			_ = s.log.Recover() // If this fails, Err keeps returning the cause.
		}
		err := s.DiskError()
		if err != nil && !failing {
			s.cfg.Logger.Error("this server cannot store its state; will keep trying", "error", err)
		} else if err == nil && failing {
			s.cfg.Logger.Info("this server can store its state again")
		}
		failing = err != nil
	}
}

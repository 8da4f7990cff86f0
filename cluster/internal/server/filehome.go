package server

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filehome"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages"
)

const (
	// reachPatience bounds each wait for the bucket while a server starts.
	reachPatience = 15 * time.Second
	// abandonedAfter is how long an upload to the bucket may make no progress. It is also how often the leader looks for such.
	abandonedAfter = time.Hour
	// bucketRetry is how soon the leader tries again to look after a bucket.
	bucketRetry = 30 * time.Second
)

// homeState is what a server knows of its cluster's choice of a file store.
type homeState struct {
	// reached says that the bucket, if there is one, answered as the server started.
	reached bool
	// confirmed is set once the choice is firm and this server's store has been found to be that one.
	confirmed atomic.Bool
	// choosing is a lock.
	choosing  chan struct{}
	misplaced chan error
}

// Misplaced returns a channel that delivers one error if the cluster turns out to keep staged files elsewhere than this
// server does.
func (s *Server) Misplaced() <-chan error { return s.home.misplaced }

func (s *Server) fileLocation() string { return filehome.LocationOf(s.config.Files) }

func (s *Server) storedHome() (home *protocol.FileHome, err error) {
	err = s.store.View(func(view actors.View) error {
		home, err = filehome.Stored(view)
		return err
	})
	return home, err
}

func isOutage(err error) bool {
	return messages.CodeOf(err) == messages.Refusal_CODE_UNAVAILABLE || errors.Is(err, context.DeadlineExceeded)
}

// reachBucket finds a wrong address, name or credentials before anything is written to the directory. A server that has
// run before starts during an outage too, since work that is not staged needs no bucket.
func (s *Server) reachBucket(ctx context.Context) (reached bool, err error) {
	if s.config.Files == nil {
		return true, nil
	}
	limited, cancel := context.WithTimeout(ctx, reachPatience)
	defer cancel()
	_, err = s.config.Files.Marker(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = unavailable("the S3 store of %s does not answer; check that it is up, and AWS_ENDPOINT_URL", s.fileLocation())
	}
	if isOutage(err) && ctx.Err() == nil && state.CheckEmpty(s.config.Dir) != nil {
		s.logger.Warn("staged work waits until the bucket can be reached", "error", err)
		return false, nil
	}
	return err == nil, err
}

// checkHomeAtStart refuses a server whose store is not its cluster's, as far as it can tell yet. A lone server, which leads
// by now, also takes its bucket.
func (s *Server) checkHomeAtStart(ctx context.Context) error {
	home, err := s.storedHome()
	if err != nil {
		return err
	}
	if filehome.IsFirm(home) {
		if err := filehome.CheckLocation(home.GetLocation(), s.fileLocation()); err != nil {
			return err
		}
	}
	if !s.home.reached || s.config.Files == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reachPatience)
	defer cancel()
	now := s.leaderView.Load()
	if now != nil && now.Term != nil && len(s.others()) == 0 && !filehome.IsFirm(home) {
		return s.settleHome(ctx)
	}
	if err := s.confirmHome(ctx); !isOutage(err) {
		return err
	}
	return nil
}

// confirmHome compares this server's store with the cluster's choice, if that is firm.
func (s *Server) confirmHome(ctx context.Context) error {
	if s.home.confirmed.Load() {
		return nil
	}
	home, err := s.storedHome()
	if err != nil || !filehome.IsFirm(home) {
		return err
	}
	err = filehome.Check(ctx, home, s.config.Files)
	if err == nil {
		s.home.confirmed.Store(true)
	} else if errors.Is(err, filehome.ErrMisplaced) {
		select {
		case s.home.misplaced <- err:
		default:
		}
	}
	return err
}

// awaitHome is for a server that learns of the choice only after it has started.
func (s *Server) awaitHome() {
	for !s.home.confirmed.Load() && !errors.Is(s.confirmHome(s.life), filehome.ErrMisplaced) {
		select {
		case <-time.After(upkeepInterval):
		case <-s.life.Done():
			return
		}
	}
}

// settleHome, on the leader, must succeed before the file store is used. It makes the cluster's choice if there is none.
func (s *Server) settleHome(ctx context.Context) error {
	if s.home.confirmed.Load() {
		return nil
	}
	select {
	case s.home.choosing <- struct{}{}:
		defer func() { <-s.home.choosing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	home, err := s.storedHome()
	if err == nil && !filehome.IsFirm(home) {
		err = s.chooseHome(ctx)
	}
	if err == nil {
		err = s.confirmHome(ctx)
	}
	if errors.Is(err, filehome.ErrMisplaced) {
		// This server is about to end, and the caller should try the next leader.
		return unavailable("%v", err)
	}
	return err
}

// chooseHome waits for the servers that answer to agree, so that they can be given --files one at a time.
func (s *Server) chooseHome(ctx context.Context) error {
	for server, roster := range s.probeOthers(ctx) {
		if roster != nil && roster.GetFileLocation() != s.fileLocation() {
			return messages.Refuse(messages.Refusal_CODE_CONFLICT,
				"the server at %s would keep staged files %s, and the one at %s %s; start all servers with the same --files",
				s.Address(), filehome.Phrase(s.fileLocation()), server.Address, filehome.Phrase(roster.GetFileLocation()))
		}
	}
	// A choice whose caller gave up, or that another leader has made meanwhile, shows only after this barrier.
	term := s.term.Load()
	if err := s.commitIn(ctx, term); err != nil {
		return err
	}
	stored, err := s.storedHome()
	if err != nil || filehome.IsFirm(stored) {
		return err
	}
	return filehome.Choose(ctx, stored, s.config.Files, func(home *protocol.FileHome) error {
		write, err := filehome.Write(home)
		if err != nil {
			return err
		}
		return s.commitIn(ctx, term, write)
	})
}

// describeHome adds what the leader needs for refuseMisplaced.
func (s *Server) describeHome(ctx context.Context, request *protocol.JoinRequest) error {
	if s.config.Files == nil {
		return nil
	}
	request.FileLocation = s.fileLocation()
	marker, err := s.config.Files.Marker(ctx)
	request.FileOwner = marker.Cluster
	if s.store.IsVoter() {
		// It has only moved, and must be able to say so while the bucket is out of reach.
		return nil
	}
	return err
}

// refuseMisplaced refuses a new server whose store is not the cluster's.
func (s *Server) refuseMisplaced(request *protocol.JoinRequest) error {
	for _, server := range s.store.Servers() {
		if server.ID == request.GetId() && server.Voter {
			return nil
		}
	}
	home, err := s.storedHome()
	if err != nil {
		return err
	}
	if !filehome.IsFirm(home) {
		if request.GetFileLocation() == s.fileLocation() {
			return nil
		}
		return messages.Refuse(messages.Refusal_CODE_CONFLICT, "the leader would keep staged files %s, and this server %s; start all servers with the same --files",
			filehome.Phrase(s.fileLocation()), filehome.Phrase(request.GetFileLocation()))
	}
	if err := filehome.CheckLocation(home.GetLocation(), request.GetFileLocation()); err != nil {
		return err
	}
	return filehome.CheckOwner(home, request.GetFileOwner())
}

// claimFiles, on the leader, lets this cluster remove files from its bucket.
func (s *Server) claimFiles(ctx context.Context) (*protocol.FileHome, error) {
	if s.config.Files == nil {
		return nil, messages.Refuse(messages.Refusal_CODE_CONFLICT, "the cluster keeps staged files on its servers' disks, which no other shares, so there is nothing to claim")
	}
	if err := s.settleHome(ctx); err != nil {
		return nil, err
	}
	home, err := s.storedHome()
	if err != nil {
		return nil, err
	}
	if err := filehome.Claim(ctx, home, s.config.Files); err != nil {
		return nil, err
	}
	s.logger.Info("this cluster has claimed its bucket, and removes files that it does not need", "files", s.fileLocation())
	return home, nil
}

// tendBucket takes the bucket and clears away abandoned uploads, for as long as a term lasts.
func (s *Server) tendBucket(term context.Context, bucket filestore.Bucket) {
	for {
		pause := abandonedAfter
		err := s.settleHome(term)
		if err == nil {
			err = bucket.AbortUploads(term, time.Now().Add(-abandonedAfter))
		}
		switch {
		case err == nil || term.Err() != nil:
		case errors.Is(err, filestore.ErrNotKeeper):
			s.logger.Warn("this cluster removes nothing from its bucket, because another copy of it may be using the files; "+
				"once this is the only one, run 'muster servers claim-files'", "files", s.fileLocation())
		default:
			s.logger.Warn("cannot look after the bucket", "files", s.fileLocation(), "error", err)
			pause = bucketRetry
		}
		select {
		case <-time.After(pause):
		case <-term.Done():
			return
		}
	}
}

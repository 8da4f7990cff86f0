package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/cluster/internal/metrics"
	"github.com/muster/muster/cluster/internal/replicas"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/feature"
	"github.com/muster/muster/messages/wire"
)

const (
	// A file stays for shortestLease after a call has asked about it, or for leaseTimeouts heartbeat timeouts if that is longer.
	shortestLease = 10 * time.Minute
	leaseTimeouts = 4
	// dropsAtOnce is the most records for reuse that one commit removes.
	dropsAtOnce = 4096
)

// sharesFiles reports whether all servers keep staged files in one store, in place of a copy each.
func (s *Server) sharesFiles() bool {
	_, local := s.depot.Store().(*filestore.Disk)
	return !local
}

// stages reports whether a staged workflow has ever been stored.
func (s *Server) stages() bool { return slices.Contains(s.store.Features(), feature.Stage) }

// hasFiles says why this server could not stand in for another for lack of staged files, or is nil.
func (s *Server) hasFiles() error {
	if s.sharesFiles() || !s.stages() || len(s.others()) == 0 {
		return nil
	}
	return s.shelf.Ready()
}

// filesUsage gives nil for a shared store.
func (s *Server) filesUsage() *metrics.Files {
	disk, local := s.depot.Store().(*filestore.Disk)
	if !local {
		return nil
	}
	usage, err := disk.Usage()
	if err != nil {
		return nil
	}
	return &metrics.Files{Count: usage.Files, Bytes: usage.Bytes, Limit: usage.Limit}
}

// leadFiles looks after the cluster's files for as long as a term lasts.
func (s *Server) leadFiles(life context.Context, term uint64) *replicas.Leader {
	files := replicas.NewLeader(life, replicas.Config{
		Cluster: filesTerm{s, term}, Shelf: s.shelf, Term: term, Logger: s.logger,
		Shared: s.sharesFiles(), Private: s.port == nil, SpareBytes: s.config.FilesSpare, RoutinePause: s.platform.FileLease / 4,
	})
	s.background.Go(files.Run)
	if bucket, shared := s.depot.Store().(filestore.Bucket); shared {
		s.background.Go(func() { s.tendBucket(life, bucket) })
	}
	return files
}

func (s *Server) filesLeader(ctx context.Context) (*replicas.Leader, error) {
	if files := s.leaderView.Load().files; files != nil {
		return files, s.settleHome(ctx)
	}
	return nil, unavailable("the server no longer leads")
}

// holdForJob keeps files until the outcome of a job's attempt is committed.
func holdForJob(now *leaderView, job *wire.StagedCaller, hashes []wire.Hash) {
	now.files.HoldWhile(job.GetCaller().GetAttempt(), hashes, func() bool {
		// An attempt that cannot be looked up is taken to run.
		code := messages.CodeOf(now.leader.MaySendFiles(job))
		return code == messages.Refusal_CODE_UNSPECIFIED || code == messages.Refusal_CODE_UNAVAILABLE
	})
}

// hashesOf leaves out links and folders.
func hashesOf(files []*messages.StagedFile) (hashes []wire.Hash) {
	for _, file := range files {
		if hash := file.GetHash(); len(hash) == len(wire.Hash{}) {
			hashes = append(hashes, wire.Hash(hash))
		}
	}
	return hashes
}

func replicaOf(server state.Server) replicas.Server {
	return replicas.Server{ID: server.ID, Address: server.Address, Voter: server.Voter}
}

// filesTerm is the server as the [replicas.Leader] of one term sees it.
type filesTerm struct {
	server *Server
	term   uint64
}

func (t filesTerm) Servers() (servers []replicas.Server) {
	for _, server := range t.server.store.Servers() {
		servers = append(servers, replicaOf(server))
	}
	return servers
}

func (t filesTerm) Call(ctx context.Context, address string, request proto.Message, receive func(proto.Message) error) error {
	return t.server.peers.call(ctx, address, request, receive)
}

func (t filesTerm) Barrier(ctx context.Context) error { return t.server.commitIn(ctx, t.term) }

func (t filesTerm) Applied() uint64 { return t.server.store.Applied() }

func (t filesTerm) Waiting() bool { return t.server.store.Committing() }

func (t filesTerm) Stages() bool { return t.server.stages() }

func (t filesTerm) Needed(visit func(wire.Hash)) error {
	// In the wrong store every file would seem to be gone.
	if err := t.server.confirmHome(t.server.life); err != nil {
		return err
	}
	return t.server.store.View(func(view actors.View) error {
		return actors.NeededFiles(view, func(file actors.NeededFile) { visit(file.Hash) })
	})
}

func (t filesTerm) DropReuses(ctx context.Context, gone func(wire.Hash) bool) error {
	var drops []*wire.Write
	err := t.server.store.View(func(view actors.View) (err error) {
		drops, err = actors.StaleReuse(view, gone)
		return err
	})
	if err != nil {
		return err
	}
	for writes := range slices.Chunk(drops, dropsAtOnce) {
		if err := t.server.commitIn(ctx, t.term, writes...); err != nil {
			return err
		}
	}
	return nil
}

func (t filesTerm) Lease() (lease time.Duration, err error) {
	err = t.server.store.View(func(view actors.View) error {
		timeout, err := actors.HeartbeatTimeout(view)
		lease = cmp.Or(t.server.platform.FileLease, max(shortestLease, leaseTimeouts*timeout))
		return err
	})
	return lease, err
}

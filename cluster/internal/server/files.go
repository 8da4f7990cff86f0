package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/filehome"
	"github.com/muster/muster/cluster/internal/filestore"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// tidyInterval is how often a server looks for parts of files that have been abandoned.
const tidyInterval = time.Hour

func (s *Server) openFiles() {
	config := filestore.Config{Limit: s.config.FilesSize, Drive: s.platform.Drive, Logger: s.logger}
	config.Dropped = func(wire.Hash) { s.shelf.NoteLoss() }
	var store filestore.Store = filehome.Guarded{Bucket: s.config.Files, Home: s.storedHome}
	if s.config.Files == nil {
		store = filestore.NewDisk(s.config.Dir, config)
	}
	s.depot = filestore.NewDepot(s.config.Dir, store, config)
}

func (s *Server) tidyParts() {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.depot.Tidy()
		case <-s.life.Done():
			return
		}
	}
}

// answer gives a function that sends the result of a call, unless that has failed.
func answer(send func(proto.Message) error) func(proto.Message, error) error {
	return func(response proto.Message, err error) error {
		if err != nil {
			return err
		}
		return send(response)
	}
}

// sendFiles, on the leader, stores what a client or a job sends.
func (s *Server) sendFiles(ctx context.Context, request *messages.SendFilesRequest) (*messages.SendFilesResponse, error) {
	files, err := s.filesLeader(ctx)
	if err != nil {
		return nil, err
	}
	return files.Send(ctx, request)
}

// readFiles, on the leader, reads for a client or a job.
func (s *Server) readFiles(ctx context.Context, request *messages.ReadFilesRequest) (*messages.ReadFilesResponse, error) {
	files, err := s.filesLeader(ctx)
	if err != nil {
		return nil, err
	}
	return files.Read(ctx, request)
}

// unsafeFiles, on the leader, gives those of the files that would have to be sent. The others are safely stored, and stay
// for at least ten minutes.
func (s *Server) unsafeFiles(ctx context.Context, hashes []wire.Hash) ([]wire.Hash, error) {
	files, err := s.filesLeader(ctx)
	if err != nil {
		return nil, err
	}
	return files.Missing(ctx, hashes)
}

package server

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/cluster/internal/descriptors"
	"github.com/muster/muster/cluster/internal/logs"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages/wire"
)

// descriptorPause is the time between tries to store output while descriptors are short.
const descriptorPause = 50 * time.Millisecond

// storeLog stores a chunk of output. It returns a refusal for unavailability if this server will not store the chunk
// but the next leader can. The worker still has the chunk, and must not be told that it may drop it.
func (s *Server) storeLog(chunk *protocol.LogChunk) error {
	term := s.leaderView.Load().Term
	if term == nil {
		return unavailable("the server at %s no longer leads", s.Address())
	}
	err := s.appendLog(term.Life, chunk)
	if descriptors.Short(err) || errors.Is(err, logs.ErrClosed) {
		return unavailable("the server at %s no longer leads", s.Address())
	}
	return err
}

// appendLog waits for a descriptor until the context ends. That holds the job up, which is better than losing its output.
func (s *Server) appendLog(ctx context.Context, chunk *protocol.LogChunk) error {
	for tries := 0; ; tries++ {
		err := s.logs.Append(chunk.GetWorkflow(), chunk.GetAttempt(), chunk.GetOffset(), chunk.GetStderr(), chunk.GetData())
		if !descriptors.Short(err) {
			return err
		}
		if tries == 0 {
			s.shortage.Do(func() { s.logger.Warn("output is waiting for a file descriptor; raise ulimit -n", "error", err) })
		}
		select {
		case <-time.After(descriptorPause):
		case <-ctx.Done():
			return err
		}
	}
}

// DirectLog writes one attempt's output straight to the store, for a worker whose leader can only be this server.
type DirectLog struct {
	server     *Server
	assignment *wire.Assignment
	size       int64
}

// OpenLog starts an attempt's output.
func (s *Server) OpenLog(assignment *wire.Assignment) *DirectLog {
	return &DirectLog{server: s, assignment: assignment}
}

// Write returns once the data can be read.
func (l *DirectLog) Write(stderr bool, data []byte) error {
	err := l.server.appendLog(l.server.life, &protocol.LogChunk{
		Workflow: l.assignment.GetWorkflow(), Attempt: l.assignment.GetAttempt(), Offset: l.size, Stderr: stderr, Data: data,
	})
	if err == nil {
		l.size += int64(len(data))
	}
	return err
}

// Close gives the size of the log.
func (l *DirectLog) Close() int64 { return l.size }

package server

import (
	"github.com/muster/muster/cluster/internal/logs"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/messages/wire"
)

func (s *Server) storeLog(chunk *protocol.LogChunk) error {
	return s.logs.Append(chunk.GetWorkflow(), chunk.GetAttempt(), chunk.GetOffset(), chunk.GetStderr(), chunk.GetData())
}

// DirectLog writes one attempt's output straight to the store, for a worker whose leader can only be this server.
type DirectLog struct {
	store      *logs.Store
	assignment *wire.Assignment
	size       int64
}

// OpenLog starts an attempt's output.
func (s *Server) OpenLog(assignment *wire.Assignment) *DirectLog {
	return &DirectLog{store: s.logs, assignment: assignment}
}

// Write returns once the data can be read.
func (l *DirectLog) Write(stderr bool, data []byte) error {
	err := l.store.Append(l.assignment.GetWorkflow(), l.assignment.GetAttempt(), l.size, stderr, data)
	if err == nil {
		l.size += int64(len(data))
	}
	return err
}

// Close gives the size of the log.
func (l *DirectLog) Close() int64 { return l.size }

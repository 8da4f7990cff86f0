// Package ownersocket lets the owner of a private node's directory call the node, through a Unix socket there. The
// permissions of the socket's folder take the place of a token.
package ownersocket

import (
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster/internal/rpc"
	"github.com/muster/muster/cluster/internal/state"
	"github.com/muster/muster/cluster/internal/state/disk"
)

const (
	socketName = "api"
	// maxCalls is the most calls at once on one connection.
	maxCalls      = 4096
	headerTimeout = 10 * time.Second
)

// folderOf gives the folder of the socket. It has one to itself, because a socket is made with whatever permissions the
// umask allows, and not every system heeds those.
func folderOf(dir string) string { return filepath.Join(state.Path(dir), "socket") }

// Server answers on the socket of one directory.
type Server struct {
	folder string
	http   *http.Server
	// calls is held for reading by each request that is being handled, and guards closed.
	calls  sync.RWMutex
	closed bool
	served chan struct{}
}

// Listen starts to serve. The caller must hold the directory's lock, which shows that any socket there is left over.
func Listen(dir string, serve rpc.Serve, logger hclog.Logger) (*Server, error) {
	s := &Server{folder: folderOf(dir), served: make(chan struct{})}
	listener, err := listenIn(s.folder)
	if err != nil {
		return nil, err
	}
	// Most nodes are never called, so they are spared the making of the handler.
	handler := sync.OnceValue(func() http.Handler { return rpc.NewTrustedHandler(serve) })
	s.http = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.calls.RLock()
			defer s.calls.RUnlock()
			if s.closed {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			handler().ServeHTTP(w, r)
		}),
		Protocols:         new(http.Protocols),
		HTTP2:             &http.HTTP2Config{MaxConcurrentStreams: maxCalls},
		ReadHeaderTimeout: headerTimeout,
		ErrorLog:          logger.Named("socket").StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		defer close(s.served)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Warn("the directory's socket accepts no more connections", "error", err)
		}
	}()
	return s, nil
}

func listenIn(folder string) (*net.UnixListener, error) {
	if err := remove(folder); err != nil {
		return nil, err
	}
	if err := os.Mkdir(folder, disk.DirMode); err != nil {
		return nil, err
	}
	address, release, err := addressIn(folder)
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, errors.Join(err, remove(folder))
	}
	// The address may mean something else by the time of Close.
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

func remove(folder string) error {
	for _, path := range []string{filepath.Join(folder, socketName), folder} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Close drops every connection, and returns once no request is being handled.
func (s *Server) Close() {
	_ = s.http.Close()
	<-s.served
	s.calls.Lock()
	s.closed = true
	s.calls.Unlock()
	// What is left is removed at the next start.
	_ = remove(s.folder)
}

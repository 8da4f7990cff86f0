package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/cluster"
)

const (
	startTimeout = 30 * time.Second
	startPoll    = 5 * time.Millisecond
)

// startPrivate is the node of "muster run -j 2".
func startPrivate(ctx context.Context, dir string) (cluster.Client, func() error, error) {
	node, err := cluster.Open(ctx, cluster.Config{Dir: dir, Worker: cluster.WorkerConfig{Commands: true, CPUs: 2, Slots: 2}})
	if err != nil {
		return nil, nil, err
	}
	return node, node.Close, nil
}

// startCluster runs each server in a process of its own, and the workers and the client in this one.
func startCluster(ctx context.Context, dir string, servers, workers int) (client cluster.Client, stop func() error, err error) {
	var stops []func() error
	stop = func() (err error) {
		for _, stop := range slices.Backward(stops) {
			err = errors.Join(err, stop())
		}
		return err
	}
	fail := func(err error) (cluster.Client, func() error, error) { return nil, nil, errors.Join(err, stop()) }

	var join []string
	var token []byte
	for i := range servers {
		own := filepath.Join(dir, fmt.Sprint(i))
		server, err := startServer(own, join)
		if err != nil {
			return fail(err)
		}
		stops = append(stops, server.stop)
		file := filepath.Join(own, "server.token")
		written, err := server.await(ctx, file)
		if err != nil {
			return fail(err)
		}
		if i == 0 {
			token, join = written, []string{"--join", file}
		}
	}
	for range workers {
		life, end := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() {
			ended <- cluster.Work(life, cluster.WorkerConfig{Token: string(token), Funcs: []cluster.Handler{next, request, countDown}})
		}()
		stops = append(stops, func() error { end(); return <-ended })
	}
	remote, err := cluster.Connect(ctx, string(token))
	if err != nil {
		return fail(err)
	}
	stops = append(stops, remote.Close)
	return remote, stop, nil
}

type server struct {
	command *exec.Cmd
	output  bytes.Buffer
	exited  chan struct{}
}

func startServer(dir string, more []string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &server{exited: make(chan struct{})}
	s.command = exec.Command(self, append([]string{"node", "--dir", dir, "--listen", "127.0.0.1:0", "--no-worker"}, more...)...)
	s.command.Stderr = &s.output
	if err := s.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		// The error is ignored, because the server's output says more than its status, and it is killed in the end
		// anyway.
		_ = s.command.Wait()
		close(s.exited)
	}()
	return s, nil
}

// await gives a token file, which a server writes when it serves.
func (s *server) await(ctx context.Context, file string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if token, err := os.ReadFile(file); err == nil {
			return token, nil
		}
		select {
		case <-time.After(startPoll):
		case <-s.exited:
			return nil, fmt.Errorf("a server ended as it started: %s", s.output.Bytes())
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for a server to start: %w", ctx.Err())
		}
	}
}

func (s *server) stop() error {
	if err := s.command.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-s.exited
	return nil
}

package sshpool

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
)

// Servers is what the workers work for.
type Servers interface {
	// Token is asked for each worker that is started.
	Token() (string, error)
	// Connect finds the server with this address. It returns the function that gives it a worker's connection, and which must
	// be called. That function sees to it that the connection is closed in the end.
	Connect(ctx context.Context, address string) (join func(worker net.Conn), err error)
}

// Private leads to the private node that has this door.
type Private struct {
	Door        *Door
	WorkerToken string
}

// Token implements [Servers].
func (p Private) Token() (string, error) { return p.WorkerToken, nil }

// Connect implements [Servers].
func (p Private) Connect(ctx context.Context, _ string) (func(net.Conn), error) {
	return func(worker net.Conn) { p.Door.enter(ctx, worker) }, nil
}

// Cluster leads to servers on this machine's network.
type Cluster struct {
	// ReadToken gives the current worker token.
	ReadToken func() (string, error)
	// IsServer keeps a host from reaching anything but the cluster by way of this machine.
	IsServer func(ctx context.Context, address string) bool
}

// Token implements [Servers].
func (c Cluster) Token() (string, error) { return c.ReadToken() }

// Connect implements [Servers].
func (c Cluster) Connect(ctx context.Context, address string) (func(net.Conn), error) {
	if !c.IsServer(ctx, address) {
		return nil, fmt.Errorf("the pool does not know %s as a server; give it a newer token, or --server", address)
	}
	server, err := (&net.Dialer{Timeout: answerPatience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return func(worker net.Conn) {
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		go forward(server, worker)
		forward(worker, server)
	}, nil
}

func forward(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

// relay connects the streams that a host opens, until the link closes.
func (l *link) relay(ctx context.Context, servers Servers) {
	for {
		stream, err := l.Accept()
		if err != nil {
			return
		}
		if l.NumStreams() > maxStreams {
			_ = socket{stream}.Close()
			continue
		}
		go connect(ctx, socket{stream}, servers)
	}
}

func connect(ctx context.Context, worker net.Conn, servers Servers) {
	var join func(net.Conn)
	address, err := readLine(worker)
	if err == nil {
		join, err = servers.Connect(ctx, address)
	}
	// A write that fails is seen by whoever uses the connection next.
	if err != nil {
		_, _ = io.WriteString(worker, strings.ReplaceAll(err.Error(), "\n", " ")+"\n")
		_ = worker.Close()
		return
	}
	_, _ = io.WriteString(worker, "\n")
	join(worker)
}

package sshpool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/messages"
)

// lastGrace is how long jobs have to stop once the connection is gone. It is short, since they may already be running elsewhere.
const lastGrace = 2 * time.Second

// Configure describes a worker with these flags of `muster worker`, which logs to log.
type Configure func(flags []string, log io.Writer) (cluster.WorkerConfig, error)

// Serve is the host's end of a session. The program must exit when it returns, which kills any job that has not stopped.
func Serve(ctx context.Context, in io.Reader, out io.Writer, configure Configure) error {
	if _, err := fmt.Fprintf(out, "\n%sworker %d\n", answerPrefix, runtime.NumCPU()); err != nil {
		return err
	}
	l, err := newLink(yamux.Server, in, out)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	gone := make(chan error, 1)
	go func() { gone <- l.watch() }()
	worked := make(chan error, 1)
	go func() { worked <- l.obey(ctx, configure) }()
	select {
	case err := <-worked:
		return err
	case err = <-gone:
	}
	stop()
	go func() { _ = l.Close() }()
	select {
	case last := <-worked:
		err = cmp.Or(err, last)
	case <-time.After(lastGrace):
	}
	return err
}

// obey runs the worker that the pool orders, and reports how it ends.
func (l *link) obey(ctx context.Context, configure Configure) error {
	control, err := l.AcceptStreamWithContext(ctx)
	if err != nil {
		return err
	}
	go sendBeats(control)
	start, err := receive[order](control)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = receive[order](control)
		stop()
	}()
	last := report{Ended: "its worker was told to stop"}
	if err := l.work(ctx, control, start, configure); err != nil {
		last = report{Ended: err.Error(), Refused: exit.Of(err) == exit.Usage || messages.CodeOf(err) == messages.Refusal_CODE_DENIED}
	}
	return send(control, last)
}

// work runs a worker until it ends by itself, or the context does.
func (l *link) work(ctx context.Context, control net.Conn, start order, configure Configure) error {
	config, err := configure(start.Flags, logReporter{control})
	if err != nil {
		return err
	}
	config.Token = start.Token
	config.Dial = l.dial
	worker, err := cluster.StartWorker(ctx, config)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = worker.Close() })()
	select {
	case <-worker.Joined():
		_ = send(control, report{Joined: true})
	case <-worker.Done():
	}
	<-worker.Done()
	return cmp.Or(worker.Close(), worker.Err())
}

// dial connects to a server by way of the pool.
func (l *link) dial(ctx context.Context, address string) (net.Conn, error) {
	stream, err := l.Open()
	if err != nil {
		return nil, err
	}
	conn := socket{stream}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var obstacle string
	if _, err = io.WriteString(conn, address+"\n"); err == nil {
		obstacle, err = readLine(conn)
	}
	switch {
	case !keep():
		return nil, ctx.Err()
	case err != nil:
		return nil, errors.Join(err, conn.Close())
	case obstacle != "":
		return nil, errors.Join(errors.New(obstacle), conn.Close())
	}
	return conn, nil
}

type logReporter struct{ control io.Writer }

func (r logReporter) Write(entry []byte) (int, error) {
	return len(entry), send(r.control, report{Log: fmt.Sprintf("%.4000s", strings.TrimSpace(string(entry)))})
}

// OwnAddress gives the address at which the user reached this host, from the value of SSH_CONNECTION. It is empty if that
// does not say. A worker's own end of its link, which is its address otherwise, is here inside the session.
func OwnAddress(connection string) string {
	if fields := strings.Fields(connection); len(fields) == 4 && net.ParseIP(fields[2]) != nil {
		return fields[2]
	}
	return ""
}

// Package bridge is the far end of the Python package, which starts `muster bridge` and exchanges frames with it on standard
// input and output. It submits, follows and cancels workflows for one client, on a cluster or on a private node of its own.
// When the input ends, it cancels the work that nobody could ask for again, and exits.
package bridge

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/pages"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// maxRequests is how many requests are served at once. The rest wait in the input. Following a workflow does not count.
const maxRequests = 4096

type bridge struct {
	out     frameWriter
	console *terminal.Console
	logger  hclog.Logger
	// scratch is a folder for what is too large for frames.
	scratch string
	tasks   sync.WaitGroup
	// backend is nil until "open" has succeeded.
	*backend

	mu sync.Mutex
	// works holds, by the ids of their requests, the workflows that may have been submitted and have not been seen to end.
	works map[int64]*work
}

// Serve returns when the input or the context has ended, and nothing of a private node is left.
func Serve(ctx context.Context, in io.Reader, out io.Writer, console *terminal.Console, logger hclog.Logger) (err error) {
	b := &bridge{out: frameWriter{out: out}, console: console, logger: logger, works: map[int64]*work{}}
	if _, err := io.WriteString(out, greeting); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "muster-"); err != nil {
		return fmt.Errorf("cannot make a temporary directory (%w); set TMPDIR", err)
	}
	defer func() { _ = os.RemoveAll(b.scratch) }()

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	requests := make(chan *request)
	go func() { end(readRequests(ctx, bufio.NewReaderSize(in, 64<<10), requests)) }()
	b.dispatch(ctx, requests)
	b.tasks.Wait()
	if b.backend != nil {
		b.abandon(ctx)
		err = b.close()
	}
	if cause := context.Cause(ctx); !errors.Is(cause, io.EOF) && !errors.Is(cause, io.ErrUnexpectedEOF) {
		return errors.Join(cause, err)
	}
	return err
}

// readRequests joins the frames "values" to the request that follows them.
func readRequests(ctx context.Context, in io.Reader, requests chan<- *request) error {
	var ahead []string
	size := 0
	for {
		r, err := readFrame(in)
		if err != nil {
			return err
		}
		for _, value := range r.values {
			size += len(value)
		}
		if size > messages.MaxItemBytes || len(ahead)+len(r.values) > messages.MaxJobs {
			return fmt.Errorf("a request is over the limit of %d items or %d MiB", messages.MaxJobs, messages.MaxItemBytes>>20)
		}
		ahead = append(ahead, r.values...)
		if r.Op == "values" {
			continue
		}
		r.values = ahead
		ahead = nil
		size = 0
		select {
		case requests <- r:
		case <-ctx.Done():
			return nil
		}
	}
}

func (b *bridge) dispatch(ctx context.Context, requests <-chan *request) {
	places := make(chan struct{}, maxRequests)
	// cancelled is closed once all the requests "cancel" so far have been served.
	cancelled := make(chan struct{})
	close(cancelled)
	for {
		var r *request
		select {
		case <-ctx.Done():
			return
		case r = <-requests:
		}
		if b.backend == nil {
			reply, err := b.open(ctx, r)
			b.answer(r, reply, err)
			continue
		}
		select {
		case places <- struct{}{}:
		case <-ctx.Done():
			return
		}
		if r.Op == "map" || r.Op == "submit" {
			// It is registered here, so that the very next request can cancel it.
			w := b.register(r.ID, cancelled)
			b.tasks.Go(func() { b.run(ctx, r, w, func() { <-places }) })
			continue
		}
		served := func() {}
		if r.Op == "cancel" {
			earlier := cancelled
			next := make(chan struct{})
			cancelled = next
			served = func() {
				<-earlier
				close(next)
			}
		}
		b.tasks.Go(func() {
			reply, err := b.serve(ctx, r)
			<-places
			b.answer(r, reply, err)
			served()
		})
	}
}

func (b *bridge) serve(ctx context.Context, r *request) (event, error) {
	switch r.Op {
	case "check":
		_, err := settingsOf(r.Flags)
		return event{}, err
	case "find":
		return b.find(ctx, r.Key)
	case "cancel":
		return b.cancel(ctx, r)
	case "state":
		return b.state(ctx, r)
	case "rows":
		return b.rows(ctx, r)
	case "cores":
		return b.cores(ctx)
	}
	return event{}, fmt.Errorf("this muster does not know the request %q; upgrade it", r.Op)
}

func (b *bridge) answer(r *request, reply event, err error) {
	reply.Event = "reply"
	if err != nil {
		isInvalid := exit.Of(err) == exit.Usage || messages.CodeOf(err) == messages.Refusal_CODE_INVALID
		reply = event{Event: "error", Message: target.Redact(err.Error()), Invalid: isInvalid}
	}
	reply.ID = r.ID
	b.tell(reply)
}

// tell drops the error of a write, since a client that has gone has closed the input too.
func (b *bridge) tell(e event) { _ = b.out.write(e, values{}) }

func (b *bridge) notify(format string, args ...any) {
	b.tell(event{Event: "notice", Message: terminal.Lines(fmt.Sprintf(format, args...))})
}

// cores counts those of the workers that take commands now.
func (b *bridge) cores(ctx context.Context) (event, error) {
	var milliCPUs int64
	for worker, err := range pages.Workers(ctx, b.client) {
		if err != nil {
			return event{}, err
		}
		if worker.State != messages.WorkerState_WORKER_STATE_OFFLINE && !worker.Draining && worker.Info.GetCommands() {
			milliCPUs += min(worker.Info.Capacity.GetMilliCpus(), 1000*int64(cmp.Or(worker.Info.Slots, messages.MaxSlots)))
		}
	}
	return event{Cores: milliCPUs / 1000}, nil
}

// Documents is an HTTP service that translates documents in the background, a page at a time. It may be killed at any
// moment: what it has accepted gets done, and no page that is finished is translated again.
//
//	go run ./docs/examples/documents -dir data
//	printf 'first page\fsecond page' | curl -i --data-binary @- localhost:8080/customers/acme/documents
//	curl localhost:8080/customers/acme/documents/ID
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/muster/muster/cluster"
)

// shutdownPatience leaves time to hand jobs back within the 30 seconds that a service manager commonly allows.
const shutdownPatience = 25 * time.Second

func main() {
	dir := flag.String("dir", "data", "the `directory` that holds the jobs")
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	url := flag.String("translator", "", "the `URL` to post each page to; without one, pages are put in capitals")
	flag.Parse()

	translate := capitals
	if *url != "" {
		translate = remoteTranslator(http.DefaultClient, *url)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := serve(ctx, *dir, *address, translate); err != nil {
		fmt.Fprintln(os.Stderr, "documents:", err)
		os.Exit(1)
	}
}

// serve runs the service until ctx ends, and then lets its requests and jobs finish.
func serve(ctx context.Context, dir, address string, translate translator) (err error) {
	jobs, tracing := newJobs(translate), newTracing(logSpans{})
	node, err := cluster.Open(ctx, cluster.Config{Dir: dir, Funcs: jobs.all(), Middleware: []cluster.Middleware{tracing.job}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	if err := jobs.schedule(ctx, node); err != nil {
		return err
	}

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: tracing.requests(routes(jobs, node)), ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("serving", "address", listener.Addr())
	select {
	case err := <-failed:
		return err
	case <-node.Done():
		return errors.Join(node.Err(), server.Close())
	case <-ctx.Done():
	}

	slog.Info("shutting down")
	patience, cancel := context.WithTimeout(context.Background(), shutdownPatience)
	defer cancel()
	// The requests go first, because they need the node.
	return errors.Join(server.Shutdown(patience), node.Shutdown(patience))
}

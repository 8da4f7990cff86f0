package dashboard

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"path"
	"time"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/timeline"
	"github.com/muster/muster/messages"
)

// DefaultAddress is a free port on loopback.
const DefaultAddress = "127.0.0.1:0"

//go:embed assets
var assets embed.FS

// Server is a dashboard and its port.
type Server struct {
	listener net.Listener
	secret   string
	http     *http.Server
	api      *api
}

// Listen takes a loopback address, as HOST:PORT, and refuses any other. Requests wait until [Server.Start].
func Listen(address string) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !isLoopback(host) {
		return nil, exit.Usage.Errorf("the dashboard listens only on a loopback address, such as 127.0.0.1:8080, and %q is not one; "+
			"to see it from another machine, run it there with --token, or forward its port with ssh -L", address)
	}
	if net.ParseIP(host) == nil {
		host = "127.0.0.1" // Use this address, whatever a resolver would make of the name.
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("cannot serve the dashboard: %w", err)
	}
	return &Server{
		listener: listener, secret: rand.Text(), http: &http.Server{ReadHeaderTimeout: 10 * time.Second},
		api: &api{now: time.Now, ending: newEnding()},
	}, nil
}

// URL is the front page. Whoever has it can see and steer the cluster, until the server is closed.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" + s.secret + "/" }

// WorkflowURL is the page of one workflow.
func (s *Server) WorkflowURL(id int64) string { return s.URL() + workflowLink(id) }

func workflowLink(id int64) string { return fmt.Sprintf("#/workflows/%d", id) }

// Start serves in the background until Close. It may be called once.
func (s *Server) Start(source Source, afterwards NextStep) {
	s.api.source = source
	s.api.afterwards = afterwards
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", serveAsset)
	s.api.register(mux)
	s.http.Handler = guard(s.secret, mux)
	go func() { _ = s.http.Serve(s.listener) }()
}

// Finish closes the dashboard of a run. If the last status of its workflow, which may be nil, is an outcome, open pages are
// first told of it and given a moment to fetch the final state. With no page open it returns at once.
func (s *Server) Finish(last *messages.WorkflowStatus) {
	defer s.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lastLook)
	defer cancel()
	s.announce(ctx, last)
}

func (s *Server) announce(ctx context.Context, last *messages.WorkflowStatus) {
	if last.GetEndedAt() != nil {
		s.api.ending.announce(ctx, describeWorkflow(last, last.EndedAt.AsTime()))
	}
}

// Close drops the port and every connection. It may be called again, and without Start.
func (s *Server) Close() {
	_ = s.http.Close()
	_ = s.listener.Close()
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	// Set these types here, because on Windows the system's table may list a script as plain text.
	types := map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8"}
	if known, ok := types[path.Ext(r.URL.Path)]; ok {
		w.Header().Set("Content-Type", known)
	}
	if r.URL.Path == "/timeline.css" {
		_, _ = io.WriteString(w, timeline.Style)
		return
	}
	files, _ := fs.Sub(assets, "assets")
	http.FileServerFS(files).ServeHTTP(w, r)
}

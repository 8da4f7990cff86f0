package target

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/messages"
)

// WorkersWay is how the workers that a command starts get into their cluster.
type WorkersWay struct {
	// file holds the worker token, unless that is in the environment.
	file    string
	servers []string
	// client is nil if there is no client token to ask the cluster with.
	client *Target
}

// ForWorkers finds the worker token: in the file join, in the environment, or beside the client's token. Where it goes by a
// client's token, it also sees that the cluster answers.
func (f *Flags) ForWorkers(ctx context.Context, join string) (*WorkersWay, error) {
	way := &WorkersWay{file: join, servers: f.Servers}
	isNamed := f.TokenFile != "" || f.Dir != ""
	if !isNamed && (join != "" || isOfKind(os.Getenv(TokenVariable), "worker")) {
		return way, way.check()
	}
	var err error
	if way.client, err = f.Find(); err != nil {
		return nil, err
	}
	session, err := way.client.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	if session.Private {
		return nil, exit.Usage.Errorf("%s holds a private run, which takes no workers from outside; give that run --ssh, or start muster node", way.client.Dir)
	}
	if join == "" {
		way.file = filepath.Join(filepath.Dir(way.client.Origin), "worker.token")
		if _, err := os.Stat(way.file); err != nil || way.client.Origin == TokenVariable {
			return nil, exit.Usage.Errorf("the workers need --join FILE; copy worker.token from a server's directory")
		}
	}
	return way, way.check()
}

func isOfKind(token, kind string) bool { return strings.Contains(token, tokenPrefix+kind+"/") }

// check refuses any other kind of token, which would let the hosts do more than run jobs.
func (w *WorkersWay) check() error {
	token, err := w.Token()
	if err == nil && !isOfKind(token, "worker") {
		return exit.Usage.Errorf("%s is not a worker token; give --join the file worker.token from a server's directory", w.file)
	}
	return err
}

// Token reads the token anew, since servers rewrite its file.
func (w *WorkersWay) Token() (string, error) {
	if w.file == "" {
		return os.Getenv(TokenVariable), nil
	}
	return ReadToken("--join", w.file)
}

// IsServer reports whether --server or the token names the address, or else the cluster does.
func (w *WorkersWay) IsServer(ctx context.Context, address string) bool {
	token, _ := w.Token()
	if slices.Contains(w.servers, address) || slices.Contains(addressesIn(token), address) {
		return true
	}
	if w.client == nil {
		return false
	}
	session, err := w.client.Connect(ctx)
	if err != nil {
		return false
	}
	defer session.Close()
	response, _ := messages.Call(ctx, session, &messages.ListServersRequest{})
	return slices.ContainsFunc(response.GetServers(), func(server *messages.Server) bool { return server.Address == address })
}

func addressesIn(token string) []string {
	parts := strings.Split(token, "/")
	if len(parts) < 3 {
		return nil
	}
	return strings.Split(parts[2], ",")
}

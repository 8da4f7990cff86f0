package target

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/messages"
)

// WorkersWay is how workers that are connected by way of this machine get into their cluster.
type WorkersWay struct {
	// Token reads the worker token anew, since servers rewrite its file.
	Token func() (string, error)

	servers []string
	// client is nil if there is no client token to ask the cluster with.
	client *Target
}

// ForWorkers takes the worker token alone if it is given alone, as a worker does. Otherwise it finds the cluster as a
// client, and sees that it answers.
func (f *Flags) ForWorkers(ctx context.Context, join string) (*WorkersWay, error) {
	way := &WorkersWay{servers: f.Servers}
	variable := os.Getenv(TokenVariable)
	switch kind, _ := tokenParts(variable); {
	case f.TokenFile != "" || f.Dir != "", join == "" && kind != "worker":
		var err error
		if way.client, err = f.findServing(ctx); err != nil {
			return nil, err
		}
		way.Token = func() (string, error) { return way.client.WorkerToken(join) }
	case join != "":
		way.Token = func() (string, error) { return readWorkerToken("--join", join) }
	default:
		way.Token = func() (string, error) { return variable, nil }
	}
	_, err := way.Token()
	return way, err
}

func (f *Flags) findServing(ctx context.Context) (*Target, error) {
	found, err := f.Find()
	if err != nil {
		return nil, err
	}
	session, err := found.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	if session.Private {
		return nil, exit.Usage.Errorf("%s holds a private run, which takes no workers from outside; give that run --ssh, or start muster node", found.Dir)
	}
	return found, nil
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
	parts := strings.Split(strings.ReplaceAll(token, "\x00", ""), "/")
	if len(parts) < 3 {
		return nil
	}
	return strings.Split(parts[2], ",")
}

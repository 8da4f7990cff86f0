package dashboard

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

func TestMain(m *testing.M) {
	cluster.Main()
	os.Exit(m.Run())
}

// hangLimit turns a hang into a failure. No test should come near it.
const hangLimit = time.Minute

// hostile would add an element to the page, and run a script, if it were ever taken for markup.
const hostile = `"></text><img id=injected src=x onerror=alert(1)>&amp;`

// site is a node on loopback with one worker, named hostile, and a dashboard that finds it as the command does.
type site struct {
	*Server
	t    *testing.T
	dir  string
	node *cluster.Node
}

func newSite(t *testing.T) *site {
	if runtime.GOOS == "windows" {
		t.Skip("the tests' commands need a Unix shell")
	}
	s := &site{t: t, dir: t.TempDir()}
	s.startNode()
	tracker := Track(&target.Flags{Dir: s.dir})
	t.Cleanup(tracker.Close)
	s.Server = serve(t, tracker.Lend)
	return s
}

func serve(t *testing.T, source Source) *Server {
	server, err := Listen(DefaultAddress)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	server.Start(source)
	return server
}

func (s *site) startNode() {
	config := cluster.Config{
		Dir: s.dir, Listen: "127.0.0.1:0", Settings: &messages.Settings{MinQuality: proto.Float64(0)},
		Worker: cluster.WorkerConfig{Name: hostile, CPUs: 4, Memory: 1 << 30, GPUIDs: []string{}, Commands: true},
	}
	node, err := cluster.Open(s.t.Context(), config)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, node.Close()) })
	s.node = node
}

func (s *site) submit(name string, steps ...*messages.Step) int64 {
	response, err := messages.Call(s.t.Context(), s.node, &messages.SubmitRequest{Workflow: &messages.Workflow{Name: name, Steps: steps}})
	require.NoError(s.t, err)
	return response.Id
}

// wait returns once the workflow has ended.
func (s *site) wait(id int64) (status *messages.WorkflowStatus) {
	ctx, cancel := context.WithTimeout(s.t.Context(), hangLimit)
	defer cancel()
	require.NoError(s.t, messages.Stream(ctx, s.node, &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: id}}, func(r *messages.WatchResponse) error {
		status = r.Status
		return nil
	}))
	return status
}

func each(values ...string) *messages.Each {
	return &messages.Each{Sources: []*messages.Source{{Values: values}}}
}

func upTo(last int64) *messages.Each {
	return &messages.Each{Sources: []*messages.Source{{Range: &messages.Range{First: 1, Last: last}}}}
}

type response struct {
	status int
	header http.Header
	body   string
}

// send makes one request, and follows no redirect.
func send(t *testing.T, method, url string, header map[string]string) response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	for name, value := range header {
		request.Header.Set(name, value)
	}
	request.Host, request.Close = header["Host"], true
	got, err := (&http.Transport{}).RoundTrip(request)
	require.NoError(t, err)
	defer func() { _ = got.Body.Close() }()
	body, err := io.ReadAll(got.Body)
	require.NoError(t, err)
	return response{got.StatusCode, got.Header, string(body)}
}

func (s *Server) origin() string { return "http://" + s.listener.Addr().String() }

func (s *site) post(path string) response {
	return send(s.t, http.MethodPost, s.URL()+"api/"+path, map[string]string{"Origin": s.origin()})
}

func get[T any](s *site, path string) *T {
	s.t.Helper()
	got := send(s.t, http.MethodGet, s.URL()+"api/"+path, nil)
	require.Equal(s.t, http.StatusOK, got.status, got.body)
	var body reply[T]
	require.NoError(s.t, json.Unmarshal([]byte(got.body), &body))
	return body.Data
}

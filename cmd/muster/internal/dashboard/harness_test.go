package dashboard

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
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
	defer stopChromium()
	m.Run()
}

// hangLimit turns a hang into a failure. No test should come near it.
const hangLimit = time.Minute

// hostile would add an element to the page, and run a script, if it were ever taken for markup.
const hostile = `"></text><img id=injected src=x onerror=alert(1)>&amp;`

// site is a dashboard, with a client of the cluster behind it for the test's own calls.
type site struct {
	*Server
	t      testing.TB
	client messages.Client
}

// serveSite is for a test that has a source or a clock of its own.
func serveSite(t testing.TB, client messages.Client, source Source, now func() time.Time) *site {
	server, err := Listen(DefaultAddress)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	server.api.now = now
	server.Start(source, Reopen(&target.Flags{Dir: "state"}))
	return &site{server, t, client}
}

func serve(t *testing.T, source Source) *Server { return serveSite(t, nil, source, time.Now).Server }

// tracking gives a dashboard that finds its cluster as the command does.
func tracking(t testing.TB, client messages.Client, flags *target.Flags) *site {
	tracker := Track(flags)
	t.Cleanup(tracker.Close)
	return serveSite(t, client, tracker.Lend, time.Now)
}

// nodeSite is the dashboard of a real node on loopback with one worker, named hostile.
type nodeSite struct {
	*site
	dir  string
	node *cluster.Node
}

func newSite(t *testing.T) *nodeSite {
	dir := t.TempDir()
	s := &nodeSite{site: tracking(t, nil, &target.Flags{Dir: dir}), dir: dir}
	s.startNode()
	return s
}

func (s *nodeSite) startNode() {
	s.node = openNode(s.t, cluster.Config{
		Dir: s.dir, Listen: "127.0.0.1:0", Settings: &messages.Settings{MinQuality: proto.Float64(0)}, Worker: smallWorker(hostile),
	})
	s.client = s.node
}

func smallWorker(name string) cluster.WorkerConfig {
	return cluster.WorkerConfig{Name: name, CPUs: 4, Memory: 1 << 30, GPUIDs: []string{}, Commands: true}
}

func openNode(t testing.TB, config cluster.Config) *cluster.Node {
	if runtime.GOOS == "windows" {
		t.Skip("the tests' commands need a Unix shell")
	}
	node, err := cluster.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	return node
}

// gates lets a test decide when real commands go on. They run in the folder, and may call the shell function in [awaitGate].
type gates struct {
	t      *testing.T
	folder string
}

const awaitGate = `await() { until [ -e "$1" ]; do sleep 0.05; done; }; `

func newGates(t *testing.T) gates { return gates{t, t.TempDir()} }

func (g gates) open(name string) {
	require.NoError(g.t, os.WriteFile(filepath.Join(g.folder, name), nil, 0o600))
}

func (s *site) submit(name string, steps ...*messages.Step) int64 {
	response, err := messages.Call(s.t.Context(), s.client, &messages.SubmitRequest{Workflow: &messages.Workflow{Name: name, Steps: steps}})
	require.NoError(s.t, err)
	return response.Id
}

func (s *site) status(id int64) *messages.WorkflowStatus {
	response, err := messages.Call(s.t.Context(), s.client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: id}})
	require.NoError(s.t, err)
	return response.Status
}

// wait returns once the workflow has ended.
func (s *site) wait(id int64) (status *messages.WorkflowStatus) {
	ctx, cancel := context.WithTimeout(s.t.Context(), hangLimit)
	defer cancel()
	require.NoError(s.t, messages.Stream(ctx, s.client, &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: id}}, func(r *messages.WatchResponse) error {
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
func send(t testing.TB, method, url string, header map[string]string) response {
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

// anySite is a [site], or a type that has one embedded.
type anySite interface{ base() *site }

func (s *site) base() *site { return s }

func get[T any](from anySite, path string) *T {
	s := from.base()
	s.t.Helper()
	got := send(s.t, http.MethodGet, s.URL()+"api/"+path, nil)
	require.Equal(s.t, http.StatusOK, got.status, got.body)
	var body reply[T]
	require.NoError(s.t, json.Unmarshal([]byte(got.body), &body))
	return body.Data
}

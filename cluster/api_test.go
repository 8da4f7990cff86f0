package cluster_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// outsider is an HTTP client that knows nothing of Muster but ca.pem and a token.
type outsider struct {
	*http.Client
	tls         *tls.Config
	base, token string
}

func newOutsider(t *testing.T, server node, token string, http2 bool) outsider {
	authority, err := os.ReadFile(filepath.Join(server.config.Dir, "ca.pem"))
	require.NoError(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, config.RootCAs.AppendCertsFromPEM(authority))
	transport := &http.Transport{TLSClientConfig: config.Clone(), ForceAttemptHTTP2: http2}
	t.Cleanup(transport.CloseIdleConnections)
	return outsider{&http.Client{Transport: transport}, config, "https://" + server.Addr(), strings.TrimSpace(token)}
}

func (o outsider) Do(request *http.Request) (*http.Response, error) {
	if o.token != "" {
		request.Header.Set("Authorization", "Bearer "+o.token)
	}
	return o.Client.Do(request)
}

func (o outsider) post(t *testing.T, path, body string, headers ...string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(testContext(t), http.MethodPost, o.base+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := o.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	// protojson varies its spaces on purpose.
	return response.StatusCode, strings.NewReplacer(`": `, `":`, `, "`, `,"`).Replace(string(text))
}

const service = "/muster.v1.Muster/"

func TestJSONOverPlainHTTPS(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	curl := newOutsider(t, server, server.token(t, "client"), false)
	status, answer := curl.post(t, service+"Submit", `{"workflow":{"steps":[{"name":"hello","run":["echo","hi"]}]}}`)
	require.Equal(t, http.StatusOK, status, answer)
	assert.Contains(t, answer, `"id":"1"`)

	curl.base = strings.Replace(curl.base, "127.0.0.1", "localhost", 1)
	_, answer = curl.post(t, service+"ListWorkflows", "", "Content-Type", "application/x-www-form-urlencoded")
	assert.Contains(t, answer, `"failed":"0"`)

	status, answer = curl.post(t, service+"GetWorkflow", `{"workflow":{"id":9}}`)
	assert.Equal(t, http.StatusNotFound, status)
	assert.Contains(t, answer, "CODE_NOT_FOUND")

	status, answer = curl.post(t, service+"GetWorkflow", `{"workflw":{"id":1}}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, answer, "workflw")
}

func TestJSONReplacesBytesThatAreNotUTF8(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	submit(t, server, &messages.Step{Name: "odd", Run: []string{"echo", "a\xff"}, Cwd: "/b\xff", Env: map[string]string{"C": "c\xff"}})
	status, answer := newOutsider(t, server, server.token(t, "client"), true).post(t, service+"GetWorkflow", `{"workflow":{"id":1},"withSpec":true}`)
	require.Equal(t, http.StatusOK, status, answer)
	assert.Equal(t, 3, strings.Count(answer, "\uFFFD"), answer)
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	id := submit(t, server, shell("true"))
	call(t, server, &messages.CancelRequest{Workflow: ref(id)})
	o := newOutsider(t, server, server.token(t, "client"), true)
	watch := connect.NewClient[messages.WatchRequest, messages.WatchResponse](o, o.base+service+"Watch", connect.WithGRPC())
	stream, err := watch.CallServerStream(testContext(t), connect.NewRequest(&messages.WatchRequest{Workflow: ref(id)}))
	require.NoError(t, err)
	require.True(t, stream.Receive(), "%v", stream.Err())
	assert.Equal(t, messages.State_STATE_CANCELLED, stream.Msg().Status.State)
	require.NoError(t, stream.Close())

	o.token = ""
	list := connect.NewClient[messages.ListWorkersRequest, messages.ListWorkersResponse](o, o.base+service+"ListWorkers", connect.WithGRPC())
	_, err = list.CallUnary(testContext(t), connect.NewRequest(&messages.ListWorkersRequest{}))
	assert.Equal(t, connect.CodeUnauthenticated, connect.CodeOf(err))
}

func TestTheLimitOfARequestHoldsAfterDecompression(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	blanks := bytes.Repeat([]byte(" "), 1<<20)
	var member bytes.Buffer
	packer := gzip.NewWriter(&member)
	_, _ = packer.Write(blanks)
	require.NoError(t, packer.Close())
	for encoding, mebibyte := range map[string][]byte{"gzip": member.Bytes(), "zstd": zstd.EncodeTo(nil, blanks)} {
		bomb := strings.Repeat(string(mebibyte), 4096)
		status, answer := newOutsider(t, server, server.token(t, "client"), true).post(t, service+"Submit", bomb, "Content-Encoding", encoding)
		assert.Equal(t, http.StatusTooManyRequests, status, encoding)
		assert.Contains(t, answer, "64 MiB", encoding)
	}
}

func TestTheServerRefusesEachWrongTokenAndSaysWhy(t *testing.T) {
	t.Parallel()
	server, other := open(t, serverConfig()), open(t, serverConfig())
	client, worker := strings.TrimSpace(server.token(t, "client")), server.token(t, "worker")
	for _, test := range []struct {
		token, path string
		status      int
		words       string
	}{
		{"", service + "ListWorkflows", 401, "no token was given"},
		{"hunter2", service + "ListWorkflows", 401, "not a Muster token"},
		{client[:len(client)-1], service + "ListWorkflows", 401, "cut short"},
		{client[:len(client)-16] + strings.Repeat("0", 16), service + "ListWorkflows", 401, "secret is wrong"},
		{strings.Replace(worker, "/worker/", "/server/", 1), service + "ListWorkflows", 401, "secret is wrong"},
		{other.token(t, "client"), service + "ListWorkflows", 401, "another cluster"},
		{worker, service + "Submit", 403, "a worker token cannot submit"},
		{worker, service + "SubmitMany", 403, "a worker token cannot submit"},
		{worker, service + "WatchOutcomes", 403, "a worker token cannot submit, read"},
		{worker, service + "ListJobs", 403, "a worker token cannot submit, read"},
		{worker, "/muster.v1.Peer/Enrol", 403, "a worker token cannot join as a server"},
		{client, "/muster.v1.Peer/Enrol", 403, "a client token cannot join as a server"},
		{client, "/muster.v1.Peer/Join", 403, "a client token cannot join as a server"},
		{client, "/muster.v1.Link/Open", 403, "a client token cannot join as a worker"},
		{client, service + "Nothing", 501, "no such method"},
		{server.token(t, "server"), service + "ListWorkflows", 200, "workflows"},
	} {
		status, answer := newOutsider(t, server, test.token, false).post(t, test.path, "{}")
		assert.Equal(t, test.status, status, test.words)
		assert.Contains(t, answer, test.words)
		assert.NotContains(t, answer, client[len(client)-40:len(client)-20])
	}
}

func TestClientsAndWorkersAreToldWhyTheirTokenWillNotDo(t *testing.T) {
	t.Parallel()
	server, other := open(t, serverConfig()), open(t, serverConfig())
	ctx, here := testContext(t), []string{server.Addr()}
	damaged := func(kind string) string {
		text := strings.TrimSpace(server.token(t, kind))
		return text[:len(text)-16] + strings.Repeat("0", 16)
	}
	connectWith := func(token string) error {
		_, err := cluster.Connect(ctx, token, cluster.Servers(here...))
		return err
	}
	workWith := func(token string) error { return cluster.Work(ctx, cluster.WorkerConfig{Token: token, Servers: here}) }
	joinWith := func(token string) error {
		_, err := cluster.Open(ctx, cluster.Config{Listen: "127.0.0.1:0", NoWorker: true, Join: token})
		return err
	}
	const denied = messages.Refusal_CODE_DENIED
	requireRefusal(t, connectWith(""), messages.Refusal_CODE_INVALID, "no token")
	requireRefusal(t, connectWith(other.token(t, "client")), denied, "another cluster")
	requireRefusal(t, connectWith(server.token(t, "worker")), denied, "use client.token")
	requireRefusal(t, connectWith(damaged("client")), denied, "secret is wrong")
	requireRefusal(t, workWith(other.token(t, "worker")), denied, "another cluster")
	requireRefusal(t, workWith(server.token(t, "client")), denied, "use worker.token")
	requireRefusal(t, workWith(damaged("worker")), denied, "secret is wrong")
	requireRefusal(t, joinWith(server.token(t, "client")), denied, "use server.token")
	requireRefusal(t, joinWith(damaged("server")), denied, "secret is wrong")
}

func TestRaftIsClosedToThoseWithoutAServersCertificate(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	dialer := tls.Dialer{Config: newOutsider(t, server, "", false).tls}
	dialer.Config.NextProtos = []string{"muster-raft"}
	ctx := testContext(t)
	conn, err := dialer.DialContext(ctx, "tcp", server.Addr())
	require.NoError(t, err)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
	assert.NoError(t, conn.Close())
}

func TestSecretsAreReadableByTheOwnerAlone(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	for _, name := range []string{"client.token", "worker.token", "server.token", "ca.pem", "cluster.keys"} {
		info, err := os.Stat(filepath.Join(server.config.Dir, name))
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm(), name)
	}
}

func TestARequestOfTooManyValuesIsRefused(t *testing.T) {
	t.Parallel()
	server := open(t, serverConfig())
	_, err := messages.Call(testContext(t), server.connect(t), workflowOf(make([]*messages.Step, 1<<20)...))
	requireRefusal(t, err, messages.Refusal_CODE_INVALID, "limit of 256 MiB once decoded")
}

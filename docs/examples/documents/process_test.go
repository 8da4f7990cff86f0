//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// hangLimit turns a hang into a failure.
const hangLimit = time.Minute

// TestMain is also the service, so that a test can kill that.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_SERVICE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// process is the service, running.
type process struct {
	*exec.Cmd
	t   *testing.T
	log *bufio.Scanner
	url string
}

func start(t *testing.T, dir, translator string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	p := &process{t: t, Cmd: exec.CommandContext(ctx, os.Args[0], "-dir", dir, "-listen", "127.0.0.1:0", "-translator", translator)}
	p.Env = append(os.Environ(), "BE_THE_SERVICE=1")
	stderr, err := p.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		cancel()
		_ = p.Wait()
	})
	p.log = bufio.NewScanner(stderr)
	p.url = "http://" + p.awaitLog("serving address=")
	return p
}

// awaitLog gives what follows the words in the next line of the log that has them.
func (p *process) awaitLog(words string) string {
	for p.log.Scan() {
		p.t.Log(p.log.Text())
		if _, rest, found := strings.Cut(p.log.Text(), words); found {
			return rest
		}
	}
	require.FailNow(p.t, "the service ended before it logged "+words)
	return ""
}

func (p *process) post(text string) (status int, location string) {
	request, err := http.NewRequest(http.MethodPost, p.url+"/customers/acme/documents", strings.NewReader(text))
	require.NoError(p.t, err)
	request.Header.Set("Traceparent", traceParent)
	response, err := http.DefaultClient.Do(request)
	require.NoError(p.t, err)
	require.NoError(p.t, response.Body.Close())
	return response.StatusCode, response.Header.Get("Location")
}

// await polls a document until its report is this one.
func (p *process) await(location string, want report) {
	require.Eventually(p.t, func() bool {
		response, err := http.Get(p.url + location)
		if err != nil {
			return false
		}
		defer func() { _ = response.Body.Close() }()
		var got report
		return json.NewDecoder(response.Body).Decode(&got) == nil && got == want
	}, hangLimit, 50*time.Millisecond, "waiting for %+v", want)
}

// call is a request to the translator, which waits for the test to answer it.
type call struct {
	page   string
	header http.Header
	answer chan string
}

func startTranslator(t *testing.T) (url string, calls chan call) {
	calls = make(chan call, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := io.ReadAll(r.Body)
		c := call{string(page), r.Header, make(chan string, 1)}
		calls <- c
		select {
		case translated := <-c.answer:
			_, _ = io.WriteString(w, translated)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, calls
}

func TestADocumentOutlastsAKillAndADeploy(t *testing.T) {
	dir := t.TempDir()
	translator, calls := startTranslator(t)
	nextCall := func() call {
		select {
		case c := <-calls:
			require.Contains(t, c.header.Get("Traceparent"), traceID)
			return c
		case <-time.After(hangLimit):
			require.FailNow(t, "the translator was not called")
			return call{}
		}
	}

	service := start(t, dir, translator)
	status, location := service.post("one\ftwo")
	require.Equal(t, http.StatusAccepted, status)
	finished, interrupted := nextCall(), nextCall()
	finished.answer <- strings.ToUpper(finished.page)
	service.await(location, report{State: "running", PagesDone: 1, Pages: 2})
	require.NoError(t, service.Process.Kill())
	require.Error(t, service.Wait())

	service = start(t, dir, translator)
	status, _ = service.post("one\ftwo")
	require.Equal(t, http.StatusOK, status)
	again := nextCall()
	require.Equal(t, interrupted.page, again.page)
	require.Equal(t, interrupted.header.Get("Idempotency-Key"), again.header.Get("Idempotency-Key"))
	require.NoError(t, service.Process.Signal(syscall.SIGTERM))
	service.awaitLog("shutting down")
	again.answer <- strings.ToUpper(again.page)
	require.NoError(t, service.Wait())

	service = start(t, dir, translator)
	service.await(location, report{State: "succeeded", Translation: "ONE\fTWO"})
	require.Empty(t, calls, "a page that was finished is not translated again")
}

//go:build unix

package scenarios

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASubmitWhoseReplyIsLostMakesOneWorkflow(t *testing.T) {
	l := newLab(t)
	server := l.startServer("a")
	l.startWorker("w", "1")
	// No reply to a submit is sent before the commit, so dropping what follows the commit drops the reply.
	var dropped atomic.Bool
	network := l.newRelay(server, func() bool {
		return !dropped.Load() && l.start("status", "1").status() == 0 && dropped.CompareAndSwap(false, true)
	})
	l.open("gate")

	require.Equal(t, "1", l.submit("--server", network.address, "hold", "gate"))
	require.True(t, dropped.Load())
	l.muster("wait", "1")
	require.Len(t, l.workflows(), 1)
	require.Len(t, l.starts("gate"), 1)
}

func TestTheManualsCurlExampleWorksAsPrinted(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	l := newLab(t)
	manual, err := os.ReadFile("../../../../docs/api.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)## With curl\n.*?```sh\n(.*?)```.*?answers `(.*?)`").FindStringSubmatch(string(manual))
	require.NotNil(t, example)
	server := l.startServer("a")
	l.startWorker("w", "1")
	// The default port may belong to a real node, so curl's own configuration leads it to this one.
	l.write("a/.curlrc", fmt.Sprintf("connect-to = \"::%s\"\n", server.address))

	answers := json.NewDecoder(strings.NewReader(l.spawn("sh", "-ec", `cd a; export CURL_HOME="$PWD"`+"\n"+example[1]).exits(0).stdout()))
	var (
		submitted json.RawMessage
		workflow  struct{ Status struct{ Name string } }
		listed    struct{ Jobs []struct{ Step string } }
	)
	require.NoError(t, answers.Decode(&submitted))
	require.JSONEq(t, example[2], string(submitted))
	require.NoError(t, answers.Decode(&workflow))
	require.Equal(t, "hello", workflow.Status.Name)
	require.NoError(t, answers.Decode(&listed))
	require.Len(t, listed.Jobs, 2)
	l.muster("wait", "hello")
	require.Equal(t, "hello ada\nhello grace\n", l.muster("logs", "hello"))
}

func TestWrongTokensPortsAndDirectoriesAreRefusedInOneLine(t *testing.T) {
	l := newLab(t)
	server := l.startServer("a")
	l.startServer("foreign")
	for want, args := range map[string][]string{
		"needs a token":                      {"status", "--dir", "bin", "--server", server.address},
		"another cluster":                    {"status", "--token", "foreign/client.token", "--server", server.address},
		"worker token cannot submit":         {"submit", "--token", "a/worker.token", "true"},
		"use client.token":                   {"status", "--token", "a/worker.token"},
		"cannot join as a worker":            {"worker", "--join", "a/client.token"},
		"cannot join as a server":            {"node", "--dir", "b", "--listen", "127.0.0.1:0", "--join", "a/client.token"},
		"cannot listen on " + server.address: {"node", "--dir", "c", "--listen", server.address},
		"in use":                             {"node", "--dir", "a", "--listen", "127.0.0.1:0"},
	} {
		refused := l.start(args...)
		require.Positive(t, refused.status(), args)
		require.Contains(t, refused.stderr(), want, args)
		require.Equal(t, 1, strings.Count(refused.stderr(), "\n"), refused.stderr())
		require.NotContains(t, refused.stderr()+server.stderr(), "muster1/")
	}
	require.Empty(t, l.workflows())
}

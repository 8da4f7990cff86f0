package dashboard

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/messages"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	var program string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if found, err := exec.LookPath(name); err == nil {
			program = found
		}
	}
	if program == "" {
		t.Skip("the page is not tested: there is no chromium, chromium-browser or google-chrome on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 2*hangLimit)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// sees waits until an element that matches the selector holds the text, and checks that no text has become markup.
func (b browser) sees(selector, text string) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		shown, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](
			fmt.Sprintf("[...document.querySelectorAll(%q)].map((element) => element.textContent).join('|')", selector)))
		require.NoError(t, err)
		require.Contains(t, shown, text)
	}, hangLimit, 20*time.Millisecond, selector)
	injected, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.querySelector('#injected') !== null"))
	require.NoError(b.t, err)
	require.False(b.t, injected)
}

// presses uses the keyboard on the first element that matches the selector.
func (b browser) presses(selector string) {
	b.t.Helper()
	focused, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](
		fmt.Sprintf("{ const element = document.querySelector(%q); element.focus(); element === document.activeElement }", selector)))
	require.NoError(b.t, err)
	require.True(b.t, focused, selector)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func TestThePageFollowsAndSteersAWorkflow(t *testing.T) {
	s := newSite(t)
	b := newBrowser(t)
	b.do(chromedp.Navigate(s.URL()))
	b.sees("main", "No workflows yet")

	// The jobs move on when the test makes these files.
	gates := t.TempDir()
	open := func(gate string) { require.NoError(t, os.WriteFile(filepath.Join(gates, gate), nil, 0o600)) }
	const script = `await() { until [ -e "$1" ]; do sleep 0.05; done; }
		if [ "$MUSTER_INDEX" = 2 ]; then await finish; exit; fi
		printf '%s\n' "$1"; await speak; printf 'and \033[31mmore\n' >&2; await never`
	id := s.submit(hostile,
		&messages.Step{Name: hostile, Run: []string{"sh", "-c", script, "sh"}, Each: each(hostile, "quiet"), Cwd: gates},
		&messages.Step{Name: "last", Run: []string{"true"}, After: []string{hostile}})

	b.sees("a.subject", hostile)
	b.sees(".tally", "0 of 3")
	open("finish")
	b.sees(".tally", "1 of 3")

	b.presses("a.subject")
	b.sees(".graph", hostile)
	b.sees(".findings", "waits for step")
	b.presses(".tabs a[href$=timeline]")
	b.sees(".timeline .name", hostile)
	b.presses(".tabs a[href$=jobs]")
	b.sees("td .mono", hostile)

	b.presses("a.subject")
	b.sees("#log", hostile+"\n")
	open("speak")
	b.sees("#log", hostile+"\n"+`and \x1b[31mmore`)

	b.do(chromedp.KeyEvent("3"))
	b.sees("h1", "Workers")
	b.presses("td button")
	b.sees(".badge", "draining")

	b.do(chromedp.KeyEvent("1"))
	b.sees("h1", "Workflows")
	b.presses("a.subject")
	b.sees("button.danger", "Cancel…")
	b.presses("main button.danger")
	b.sees("dialog[open]", hostile)
	b.do(chromedp.KeyEvent("wrong input" + kb.Enter))
	b.sees(".heading .badge", "cancelled")
	require.Equal(t, "wrong input", s.wait(id).Reason)

	s.Close()
	b.sees("#banner", "The dashboard has stopped")
	b.sees("h1", hostile)
}

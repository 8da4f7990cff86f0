package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

// The widths of the screens that the page is made for, in CSS pixels.
const (
	phone   = 390
	desktop = 1280
)

// tab is a user at a page of the dashboard. Elements are named by a CSS selector and a text that they hold.
//
// The page's timers stand still, except that a method which waits for something runs them as fast as the page is
// answered. So a test need not wait for a poll, and still fails if the page does not poll. An error on the page's console
// fails the test.
type tab struct {
	t   testing.TB
	ctx context.Context
}

// open shows a view, such as "workflows/1/jobs", on a light desktop screen in UTC.
func (s *site) open(view string) *tab {
	b := &tab{s.t, borrowTab(s.t)}
	console := chromedp.Console(b.ctx)
	s.t.Cleanup(func() { b.checkConsole(console) })
	b.setWidth(desktop)
	b.setScheme("light")
	b.setTimeZone("UTC")
	b.do(chromedp.Navigate(s.URL() + "#/" + view))
	return b
}

func (b *tab) checkConsole(console iter.Seq2[chromedp.ConsoleMessage, error]) {
	const last = "the test is over"
	evaluate[chromedp.Void](b, "console.log(%s)", last)
	for message, err := range console {
		require.NoError(b.t, err)
		switch {
		case message.Text == last:
			return
		case message.Source == "network" && strings.Contains(message.URL, "/api/"):
			// The browser logs each request that is refused or unanswered, which the page is meant to deal with.
		case message.Type == chromedp.ConsoleError || message.IsException():
			b.t.Errorf("on the page's console: %s", message)
		}
	}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, hangLimit)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

// devtools sends the tab a command of the DevTools protocol.
func devtools[P, R any](b *tab, name cdp.Command[P, R], params P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, name, params)
	require.NoError(b.t, err)
}

// evaluate gives the value of a JavaScript expression, in which each %s is one of the arguments as a literal.
func evaluate[T any](b *tab, expression string, arguments ...any) T {
	b.t.Helper()
	literals := make([]any, len(arguments))
	for i, argument := range arguments {
		literal, err := json.Marshal(argument)
		require.NoError(b.t, err)
		literals[i] = literal
	}
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(expression, literals...), chromedp.EvalAwaitPromise))
}

func (b *tab) setWidth(width int64) { b.do(chromedp.EmulateViewport(width, 844)) }

// setScheme takes "light" or "dark".
func (b *tab) setScheme(scheme string) {
	devtools(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// setTimeZone takes a name such as "Asia/Tokyo".
func (b *tab) setTimeZone(zone string) {
	devtools(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
}

// setHidden puts the tab behind another, or brings it back, and waits until no request of it is unanswered.
func (b *tab) setHidden(hidden bool) {
	b.t.Helper()
	evaluate[chromedp.Void](b, "harness.hide(%s)", hidden)
	b.until("an answer", func() bool { return b.answered() >= 0 })
}

// answered is how many requests the page has made, or -1 while one is unanswered.
func (b *tab) answered() int { return evaluate[int](b, "harness.answered()") }

// ages lets time pass for the page, whether or not it waits for an answer.
func (b *tab) ages(d time.Duration) { evaluate[chromedp.Void](b, "harness.age(%s)", d.Milliseconds()) }

// until runs the page's timers until done reports true.
func (b *tab) until(what string, done func() bool) {
	b.t.Helper()
	for start := time.Now(); !done(); {
		waited := time.Since(start)
		if waited > hangLimit {
			b.t.Fatalf("waited in vain for %s; the page says:\n%s", what, evaluate[string](b, "document.body.innerText"))
		}
		// The longer a real cluster takes, as for an election, the less often the page is made to ask it.
		<-time.After(min(waited/4, 250*time.Millisecond))
		evaluate[chromedp.Void](b, "harness.tick()")
	}
}

// refreshes returns once the page shows the answer to a request that was made after the call.
func (b *tab) refreshes() {
	b.t.Helper()
	var before int
	b.until("an answer", func() bool {
		before = b.answered()
		return before >= 0
	})
	b.until("a refresh", func() bool { return b.answered() > before })
}

// text joins with | the texts of the visible elements that match now.
func (b *tab) text(selector string) string { return evaluate[string](b, "harness.text(%s)", selector) }

// sees waits until a match holds the text, and checks that no text has become markup.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%q in %s", text, selector), func() bool { return strings.Contains(b.text(selector), text) })
	require.False(b.t, evaluate[bool](b, "document.querySelector('#injected') !== null"))
}

// lacks checks that no match holds the text now. It does not wait, so it belongs after [tab.sees] or [tab.refreshes].
func (b *tab) lacks(selector, text string) {
	b.t.Helper()
	require.NotContains(b.t, b.text(selector), text, selector)
}

// goesTo changes the address, as a bookmark would, and waits for the view.
func (b *tab) goesTo(view string) {
	b.t.Helper()
	evaluate[chromedp.Void](b, "location.hash = %s", "#/"+view)
	b.refreshes()
}

// point is a place in the viewport.
type point struct{ x, y float64 }

// aim waits until the first match that holds the text, or has it as its label, can be clicked, and gives its middle.
func (b *tab) aim(selector, text string) point {
	b.t.Helper()
	var middle []float64
	b.until(fmt.Sprintf("%s with %q to be within reach", selector, text), func() bool {
		middle = evaluate[[]float64](b, "harness.aim(%s, %s)", selector, text)
		return len(middle) > 0
	})
	return point{middle[0], middle[1]}
}

// clicks uses the mouse, and gives the place for [tab.clicksAgain].
func (b *tab) clicks(selector, text string) point {
	b.t.Helper()
	at := b.aim(selector, text)
	b.do(chromedp.MouseClickXY(at.x, at.y))
	return at
}

// clicksAgain is the second half of a double click, on whatever is in that place by now.
func (b *tab) clicksAgain(at point) { b.do(chromedp.MouseClickXY(at.x, at.y, chromedp.ClickCount(2))) }

// types sends keys to whatever has the focus. Package kb has those that are not characters.
func (b *tab) types(keys string) { b.do(chromedp.KeyEvent(keys)) }

// presses gives an element the focus, and then the Enter key.
func (b *tab) presses(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("%s with %q to take the focus", selector, text), func() bool {
		return evaluate[bool](b, "harness.focus(%s, %s)", selector, text)
	})
	b.types(kb.Enter)
}

// downloads clicks a link, and gives the name and the content of the file that the browser saves.
func (b *tab) downloads(selector, text string) (name, content string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, hangLimit)
	defer cancel()
	folder, events := b.t.TempDir(), chromedp.BrowserEvents(ctx, browser.DownloadProgress)
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder, EventsEnabled: new(true),
	})
	require.NoError(b.t, err)
	b.clicks(selector, text)
	for event, err := range events {
		require.NoError(b.t, err)
		require.NotEqual(b.t, browser.DownloadProgressStateCanceled, event.State, "the download failed")
		if event.State == browser.DownloadProgressStateCompleted {
			break
		}
	}
	files, err := os.ReadDir(folder)
	require.NoError(b.t, err)
	require.Len(b.t, files, 1)
	saved, err := os.ReadFile(filepath.Join(folder, files[0].Name()))
	require.NoError(b.t, err)
	return files[0].Name(), string(saved)
}

// screenshotsVariable names the folder for screenshots. Without it none are taken.
const screenshotsVariable = "MUSTER_SCREENSHOTS"

// photograph saves the whole page as NAME-WIDTH-SCHEME.png, at both widths and in both schemes.
func (b *tab) photograph(name string) {
	b.t.Helper()
	folder := os.Getenv(screenshotsVariable)
	if folder == "" {
		return
	}
	require.NoError(b.t, os.MkdirAll(folder, 0o700))
	for _, width := range []int64{phone, desktop} {
		b.setWidth(width)
		if b.text(".timeline") != "" {
			b.refreshes() // A timeline is drawn for the width at which it is asked for.
		}
		for _, scheme := range []string{"dark", "light"} {
			b.setScheme(scheme)
			file := filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, width, scheme))
			require.NoError(b.t, os.WriteFile(file, run(b, chromedp.FullScreenshot(100)), 0o600))
		}
	}
}

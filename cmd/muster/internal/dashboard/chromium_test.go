package dashboard

import (
	"context"
	_ "embed"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/css"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

//go:embed testdata/harness.js
var harnessScript string

// chromium is the one browser of the package's tests. The first test that needs it starts it.
var chromium struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop func()

	mu sync.Mutex
	// idle holds the tabs that no test is using. Opening one costs several times as much as a test.
	idle []context.Context
}

// sharedChromium gives the browser's context, or skips the test if there is no browser.
func sharedChromium(t testing.TB) context.Context {
	program := findChromium()
	if program == "" {
		t.Skip("the page is not tested: there is no chromium, chromium-browser or google-chrome on PATH")
	}
	chromium.once.Do(func() { startChromium(program) })
	require.NoError(t, chromium.err)
	return chromium.ctx
}

// borrowTab gives a tab that is the test's until it ends.
func borrowTab(t testing.TB) context.Context {
	browser := sharedChromium(t)
	chromium.mu.Lock()
	defer chromium.mu.Unlock()
	if len(chromium.idle) == 0 {
		opened, _ := chromedp.NewContext(browser) // It is closed with the browser.
		require.NoError(t, prepareTab(opened))
		chromium.idle = append(chromium.idle, opened)
	}
	tab := chromium.idle[0]
	chromium.idle = chromium.idle[1:]
	t.Cleanup(func() {
		chromium.mu.Lock()
		defer chromium.mu.Unlock()
		chromium.idle = slices.Insert(chromium.idle, 0, tab)
	})
	return tab
}

func prepareTab(tab context.Context) error {
	// Nothing here needs these domains, whose events are much of the cost of a test.
	for _, disable := range []cdp.Command[cdp.Empty, cdp.Empty]{css.Disable, dom.Disable, network.Disable} {
		if _, err := chromedp.Call(tab, disable, cdp.Empty{}); err != nil {
			return err
		}
	}
	_, err := chromedp.Call(tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: harnessScript})
	return err
}

// findChromium prefers the headless shell, which needs far less CPU than the whole browser.
func findChromium() string {
	for _, name := range []string{"chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil {
			return found
		}
	}
	return ""
}

func startChromium(program string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(hangLimit), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// The default options turn background networking off. With these, nothing but loopback can be reached either.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// These keep one renderer for all tests, and leave out the parts of the browser's own window that are web pages.
		chromedp.Flag("renderer-process-limit", "1"), chromedp.Flag("disable-site-isolation-trials", true),
		chromedp.Flag("disable-features", "BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,Translate,"+
			"InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI"))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopBrowser := chromedp.NewContext(allocator)
	chromium.ctx = ctx
	chromium.err = prepareTab(ctx)
	chromium.idle = []context.Context{ctx}
	chromium.stop = func() {
		stopBrowser()
		stopAllocator()
	}
}

func stopChromium() {
	if chromium.stop != nil {
		chromium.stop()
	}
}

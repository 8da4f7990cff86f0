// Package dashboard serves a web page that shows and steers a cluster.
//
// The page polls this package for bounded views, as JSON, and this package makes them from API calls. So the page holds
// no token, and can ask for nothing but those views and its buttons. Names, items and output are only ever shown as text,
// with control characters spelled out, and a staged file is only ever downloaded.
//
// # Changing the page
//
// The page is plain ES modules in assets, embedded as they are, with types in JSDoc comments. From the repository's root,
// these type-check and lint it, test it in a browser, and photograph every view at 390 and 1280 px, light and dark:
//
//	.ci/check-page
//	go test ./cmd/muster/internal/dashboard
//	MUSTER_SCREENSHOTS=$PWD/dist/shots go test -count=1 ./cmd/muster/internal/dashboard
//
// The browser tests need chromium-headless-shell, which is the cheapest, or chromium or google-chrome on PATH, and skip
// without one. A test starts a site, opens a tab on it, and names elements by a selector and their text:
//
//	s := newSimulated(t, testkit.Workers(1)) // or newSite(t), for a real node and real processes
//	b := s.open("workers")
//	b.clicks("button", "Drain")
//	b.sees("#toast", "w1 takes no new jobs.")
//	b.photograph("drained") // only if MUSTER_SCREENSHOTS is set
//
// The page's timers stand still in a test. A method that waits, such as sees, runs them as fast as the page is answered, and
// ages moves them at will. A simulated pool moves with s.advance. An error on the page's console fails the test.
// tab_test.go has the other methods, and screenshots_test.go the list of views.
package dashboard

package dashboard

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// contentPolicy allows the page's own files and nothing inline. Trusted types make any use of innerHTML an error.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types timeline"

// guard lets through only the requests of the dashboard's own page, with the secret taken off their paths.
//
// The secret is in the path because a cookie would also be sent to every other port of this machine.
func guard(secret string, next http.Handler) http.Handler {
	next = http.StripPrefix("/"+secret, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		given, _, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			// This defeats DNS rebinding, where another site points its own name at loopback. Any port is accepted, as
			// ssh may forward one.
			http.Error(w, "The dashboard answers only to localhost and to loopback addresses.", http.StatusForbidden)
		case !fromOwnPage(r):
			http.Error(w, "The dashboard does not answer other pages.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(given), []byte(secret)) != 1:
			http.Error(w, "Open the whole address that muster printed. It is new each time that the dashboard starts.", http.StatusForbidden)
		case !hasSlash:
			http.Redirect(w, r, "/"+secret+"/", http.StatusTemporaryRedirect)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// fromOwnPage reports whether a request comes from the dashboard's own page. It also accepts following a link to the
// page, which changes nothing and reveals nothing to the linking site.
func fromOwnPage(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return origin == "http://"+r.Host
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return true
	}
	return r.Header.Get("Sec-Fetch-Dest") == "document"
}

package dashboard

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

// FuzzQueries asks for each view with any query. It is answered, or refused with a code, and the answer is of bounded size.
func FuzzQueries(f *testing.F) {
	views := []string{"workflows", "schedules", "timeline", "pool", "worker", "workflows/1"}
	for _, view := range []string{"overview", "jobs", "job", "children", "grid", "usage", "file", "log", "download", "timeline"} {
		views = append(views, "workflows/1/"+view)
	}
	for i := range views {
		f.Add(uint8(i), "step=a&index=2&attempt=1&state=failed&sort=longest&find=1&worker=w&span=1h&zone=UTC&width=900&to=5&offset=1&size=9&lost=1&name=n&hash=00")
		f.Add(uint8(i), "step=a&index=9223372036854775807&page=9223372036854775807&through=%25&width=9223372036854775807&to=9223372036854775807&offset=9223372036854775807")
	}
	node := openNode(f, cluster.Config{Dir: f.TempDir(), Worker: smallWorker("w")})
	s := serveSite(f, node, Fixed(node), time.Now)
	s.wait(s.submit("n",
		&messages.Step{Name: "a", Shell: "echo {}; [ {} != 2 ]", Each: upTo(3)},
		&messages.Step{Name: "b", Shell: "true", Each: &messages.Each{Follow: []string{"a"}}}))
	mux := http.NewServeMux()
	s.api.register(mux)
	f.Fuzz(func(t *testing.T, view uint8, query string) {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/"+views[int(view)%len(views)], nil)
		request.URL.RawQuery = query
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, request)
		require.NotEqual(t, http.StatusBadGateway, answer.Code, answer.Body.String())
		require.Less(t, answer.Body.Len(), 1<<20+16*len(query))
	})
}

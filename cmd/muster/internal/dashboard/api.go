package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

// patience bounds a request. Without it, the client that a run lends would wait minutes for its
// servers.
const patience = 10 * time.Second

// api answers the page. The types of its replies are repeated for the page in assets/types.js.
type api struct {
	source     Source
	afterwards NextStep
	// now is the clock by which the ages of workflows and attempts are told.
	now         func() time.Time
	ending      *ending
	paces       paces
	outlines    outlines
	invocations invocations
	searches    searches
	lastReasons reasons
}

func (a *api) register(mux *http.ServeMux) {
	mux.Handle("GET /api/workflows", answer(a, a.workflows))
	mux.Handle("GET /api/workflows/{id}", answer(a, a.workflow))
	mux.Handle("GET /api/workflows/{id}/overview", answer(a, a.overview))
	mux.Handle("GET /api/workflows/{id}/jobs", answer(a, a.listJobs))
	mux.Handle("GET /api/workflows/{id}/job", answer(a, a.showJob))
	mux.Handle("GET /api/workflows/{id}/children", answer(a, a.children))
	mux.Handle("GET /api/workflows/{id}/grid", answer(a, a.grid))
	mux.Handle("GET /api/workflows/{id}/usage", answer(a, a.usage))
	mux.Handle("GET /api/workflows/{id}/file", a.download(writeFile))
	mux.Handle("GET /api/schedules", answer(a, showTimetable))
	mux.Handle("GET /api/workflows/{id}/log", answer(a, tailLog))
	mux.Handle("GET /api/workflows/{id}/download", a.download(writeLog))
	mux.Handle("GET /api/workflows/{id}/timeline", answer(a, workflowTimeline))
	mux.Handle("GET /api/timeline", answer(a, poolTimeline))
	mux.Handle("GET /api/pool", answer(a, showPool))
	mux.Handle("GET /api/worker", answer(a, a.workerJobs))
	mux.Handle("GET /api/ending", a.ending)
	mux.Handle("POST /api/workflows/{id}/cancel", answer(a, cancel))
	mux.Handle("POST /api/workflows/{id}/retry", answer(a, retry))
	mux.Handle("POST /api/workflows/{id}/pause", answer(a, pause))
	mux.Handle("POST /api/workflows/{id}/job/cancel", answer(a, cancelJob))
	mux.Handle("POST /api/workflows/{id}/job/retry", answer(a, retryJob))
	mux.Handle("POST /api/drain", answer(a, drain))
}

// call is one request of the page, with its way to the cluster.
type call struct {
	messages.Client
	stopped bool
	now     func() time.Time
	// id is that of the workflow in the path, if there is one.
	id    int64
	query url.Values
	// address is the path and the query, which are the same at each refresh of a view.
	address string
	// late says that there is no time left for what can do with an earlier answer.
	late bool
}

func (a *api) newCall(r *http.Request, client messages.Client, stopped bool) call {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return call{Client: client, stopped: stopped, now: a.now, id: id, query: r.URL.Query(), address: r.URL.RequestURI()}
}

func (c call) ref() *messages.WorkflowRef { return &messages.WorkflowRef{Id: c.id} }

// number is zero for a parameter that is missing, negative or no number.
func (c call) number(parameter string) int64 {
	n, err := strconv.ParseInt(c.query.Get(parameter), 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// key encodes a name or a page token so that it survives JSON and JavaScript, whatever its bytes.
func key(name string) string { return url.PathEscape(name) }

// keyed reads a parameter that was made by [key].
func (c call) keyed(parameter string) string {
	name, err := url.PathUnescape(c.query.Get(parameter))
	if err != nil {
		return c.query.Get(parameter)
	}
	return name
}

// reply is the body of every answer.
type reply[T any] struct {
	Data       *T       `json:"data,omitempty"`
	Stopped    bool     `json:"stopped"`
	Error      string   `json:"error,omitempty"`
	Afterwards NextStep `json:"afterwards"`
}

func answer[T any](a *api, view func(context.Context, call) (*T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		body := reply[T]{Afterwards: a.afterwards}
		err := a.source(ctx, func(client messages.Client, stopped bool) (err error) {
			body.Stopped = stopped
			body.Data, err = view(ctx, a.newCall(r, client, stopped))
			return err
		})
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			body.Data, body.Error = nil, explain(err)
			w.WriteHeader(statusOf(err))
		}
		_ = json.NewEncoder(w).Encode(body)
	})
}

func explain(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer came within " + patience.String()
	}
	return terminal.Lines(target.Redact(err.Error()))
}

func statusOf(err error) int {
	switch messages.CodeOf(err) {
	case messages.Refusal_CODE_INVALID:
		return http.StatusBadRequest
	case messages.Refusal_CODE_NOT_FOUND, messages.Refusal_CODE_FORGOTTEN:
		return http.StatusNotFound
	case messages.Refusal_CODE_DENIED:
		return http.StatusForbidden
	case messages.Refusal_CODE_CONFLICT:
		return http.StatusConflict
	case messages.Refusal_CODE_DATA_LOSS:
		return http.StatusInternalServerError
	}
	return http.StatusBadGateway
}

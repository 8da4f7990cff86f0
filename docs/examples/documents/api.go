package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

const (
	maxDocument = 1 << 20
	// retention is how long a translation can be fetched.
	retention = 30 * 24 * time.Hour
)

// api is the service's HTTP side. It has no state of its own: a document's job is found by its key.
type api struct {
	jobs   *jobs
	client cluster.Client
}

func routes(jobs *jobs, client cluster.Client) http.Handler {
	a, mux := api{jobs, client}, http.NewServeMux()
	mux.HandleFunc("POST /customers/{customer}/documents", a.post)
	mux.HandleFunc("GET /customers/{customer}/documents/{id}", a.get)
	return mux
}

func keyOf(customer, id string) string { return customer + "/" + id }

// post accepts a document, to translate now or after the time in ?delay=. Posting it again starts nothing more.
func (a api) post(w http.ResponseWriter, r *http.Request) {
	delay, err := time.ParseDuration(cmp.Or(r.URL.Query().Get("delay"), "0s"))
	if err != nil {
		http.Error(w, "the delay must be a duration such as 90s or 2h", http.StatusBadRequest)
		return
	}
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDocument))
	if err != nil || !utf8.Valid(text) {
		http.Error(w, "the document must be at most 1 MiB of UTF-8", http.StatusBadRequest)
		return
	}
	customer, id := r.PathValue("customer"), fmt.Sprintf("%.16x", sha256.Sum256(text))
	// The key stands for the whole input, so only options can differ under it, as they may after a deploy.
	options := append(traceOf(r.Context()), cluster.Key(keyOf(customer, id)), cluster.AcceptExisting(), cluster.Delay(delay), cluster.Keep(retention))
	job, err := a.jobs.document.Submit(r.Context(), a.client, document{customer, string(text)}, options...)
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Location", r.URL.EscapedPath()+"/"+id)
	if !job.Existing() {
		w.WriteHeader(http.StatusAccepted)
	}
}

// report is how far a document has come.
type report struct {
	State       string `json:"state"`
	PagesDone   int64  `json:"pages_done,omitzero"`
	Pages       int64  `json:"pages,omitzero"`
	Translation string `json:"translation,omitzero"`
	Error       string `json:"error,omitzero"`
}

func (a api) get(w http.ResponseWriter, r *http.Request) {
	future, err := a.jobs.document.Find(r.Context(), a.client, keyOf(r.PathValue("customer"), r.PathValue("id")))
	if err != nil {
		fail(w, err)
		return
	}
	list, err := messages.Call(r.Context(), a.client, &messages.ListJobsRequest{Workflow: &messages.WorkflowRef{Id: future.ID()}})
	if err != nil {
		fail(w, err)
		return
	}
	job := list.Jobs[0]
	answer := report{State: job.State.Word(), PagesDone: job.Progress.GetDone(), Pages: job.Progress.GetTotal(), Error: job.Error}
	if job.State == messages.State_STATE_SUCCEEDED {
		if answer.Translation, err = future.Wait(r.Context()); err != nil {
			fail(w, err)
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

func fail(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, cluster.ErrNotFound):
		http.Error(w, "there is no such document", http.StatusNotFound)
	case messages.CodeOf(err) == messages.Refusal_CODE_INVALID:
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}

package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/cluster"
)

const (
	// pageBreak is a form feed.
	pageBreak = "\f"
	// pagesAtOnce is how many pages of one customer are translated at a time, over all of their documents.
	pagesAtOnce = 2
)

// document is a job's input. Jobs outlast a deploy, so the tags must stay as they are.
type document struct {
	Customer string `json:"customer"`
	Text     string `json:"text"`
}

// jobs is the service's functions.
type jobs struct {
	document *cluster.Function[document, string]
	page     *cluster.Function[string, string]
}

func newJobs(translate translator) *jobs {
	j := &jobs{}
	j.document = cluster.Func("translate-document", j.translateDocument, cluster.StrictInput())
	// A page only waits for the translator, so it takes no core.
	j.page = cluster.Func("translate-page", translate,
		cluster.CPUs(0), cluster.Timeout(time.Minute), cluster.Retries(25), cluster.Backoff(time.Second, 10*time.Minute))
	return j
}

func (j *jobs) all() []cluster.Handler { return []cluster.Handler{j.document, j.page} }

// schedule has a sentence translated each night, so that "muster schedule list" shows a broken translator before a
// customer finds it. It is called at every start.
func (j *jobs) schedule(ctx context.Context, client cluster.Client) error {
	_, err := j.page.Schedule(ctx, client, "canary", "0 3 * * *", "Good morning.", cluster.TimeZone("Europe/Berlin"), cluster.Retries(3))
	return err
}

// translateDocument has each page translated by a child job. If it runs again, the same submits find the same children.
func (j *jobs) translateDocument(ctx context.Context, d document) (string, error) {
	pages := strings.Split(d.Text, pageBreak)
	options := append(traceOf(ctx), cluster.Limit("customer/"+d.Customer, pagesAtOnce))
	batch, err := j.page.Map(ctx, cluster.ClientOf(ctx), pages, options...)
	if err != nil {
		return "", err
	}
	translated, done := make([]string, len(pages)), 0
	err = batch.Each(ctx, func(i int, page string, err error) error {
		if err != nil {
			// Ending the job cancels the pages that are left.
			return fmt.Errorf("page %d: %w", i+1, err)
		}
		translated[i] = page
		done++
		cluster.Progress(ctx, done, len(pages), "pages")
		return nil
	})
	return strings.Join(translated, pageBreak), err
}

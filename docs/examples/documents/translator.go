package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/muster/muster/cluster"
)

// translator translates one page.
type translator = func(ctx context.Context, page string) (string, error)

func capitals(_ context.Context, page string) (string, error) { return strings.ToUpper(page), nil }

// remoteTranslator posts each page to another service, which may be down or busy.
func remoteTranslator(client *http.Client, url string) translator {
	return func(ctx context.Context, page string) (string, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(page))
		if err != nil {
			return "", cluster.Permanent(err)
		}
		// A job may run twice, and this lets the other service charge for it once.
		request.Header.Set("Idempotency-Key", cluster.Attempt(ctx).Key)
		traceFormat.Inject(ctx, propagation.HeaderCarrier(request.Header))
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return "", refusalOf(response)
		}
		translated, err := io.ReadAll(response.Body)
		return string(translated), err
	}
}

// refusalOf gives an error that says whether and when to try again.
func refusalOf(response *http.Response) error {
	err := fmt.Errorf("the translator answered %s", response.Status)
	if response.StatusCode < 500 && response.StatusCode != http.StatusTooManyRequests {
		return cluster.Permanent(err)
	}
	if seconds, invalid := strconv.Atoi(response.Header.Get("Retry-After")); invalid == nil {
		return cluster.RetryAfter(err, time.Duration(seconds)*time.Second)
	}
	return err
}

package main

import (
	"context"
	"log/slog"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/muster/muster/cluster"
)

var traceFormat propagation.TraceContext

// traceOf gives the options that carry the context's trace to the jobs of a submit.
func traceOf(ctx context.Context) (options []cluster.Option) {
	carrier := propagation.MapCarrier{}
	traceFormat.Inject(ctx, carrier)
	for key, value := range carrier {
		options = append(options, cluster.Meta(key, value))
	}
	return options
}

type tracing struct{ tracer trace.Tracer }

func newTracing(exporter sdktrace.SpanExporter) tracing {
	return tracing{sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter)).Tracer("documents")}
}

// job is middleware that gives each attempt a span, below the span that submitted its job.
func (t tracing) job(ctx context.Context, next func(context.Context) error) error {
	attempt := cluster.Attempt(ctx)
	ctx = traceFormat.Extract(ctx, propagation.MapCarrier(attempt.Meta))
	ctx, span := t.tracer.Start(ctx, cluster.FunctionName(ctx), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		attribute.Int64("muster.workflow", attempt.Workflow), attribute.Int("muster.attempt", attempt.Number)))
	defer span.End()
	err := next(ctx)
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	return err
}

// requests gives each HTTP request a span. A real service would use otelhttp.
func (t tracing) requests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := traceFormat.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := t.tracer.Start(ctx, r.Method, trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// logSpans stands in for an exporter that sends spans to a collector.
type logSpans struct{}

func (logSpans) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, span := range spans {
		slog.InfoContext(ctx, span.Name(), "trace", span.SpanContext().TraceID(), "span", span.SpanContext().SpanID(),
			"parent", span.Parent().SpanID(), "took", span.EndTime().Sub(span.StartTime()), "error", span.Status().Description)
	}
	return nil
}

func (logSpans) Shutdown(context.Context) error { return nil }

package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/testkit"
)

type trailKey struct{}

// marking is middleware that adds its mark to a trail in the context.
func marking(mark string) cluster.Middleware {
	return func(ctx context.Context, next func(context.Context) error) error {
		trail, _ := ctx.Value(trailKey{}).(string)
		return next(context.WithValue(ctx, trailKey{}, trail+mark))
	}
}

var readTrail = cluster.Func("read-trail", func(ctx context.Context, _ int) (string, error) {
	trail, _ := ctx.Value(trailKey{}).(string)
	return trail, nil
})

func TestTheFirstMiddlewareIsOutermost(t *testing.T) {
	t.Parallel()
	funcs := []cluster.Handler{marking("d").Wrap(readTrail)}
	worker := smallWorker("w")
	worker.Funcs = funcs
	check := func(w world, want string) { require.Equal(w, want, resultOf(w, started(w, readTrail, 0))) }

	worker.Middleware = []cluster.Middleware{marking("c")}
	embedded := open(t, cluster.Config{Worker: worker, Middleware: []cluster.Middleware{marking("a"), marking("b")}})
	check(world{t, embedded, testContext(t)}, "abcd")

	server := open(t, serverConfig())
	server.work(t, worker)
	check(world{t, server, testContext(t)}, "cd")

	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		check(world{sim, sim.Cluster(testkit.Funcs(funcs...), testkit.Middleware(marking("a"), marking("b"))), sim.Context()}, "abd")
	})

	_, err := cluster.Open(testContext(t), cluster.Config{Middleware: []cluster.Middleware{nil}})
	requireRefusal(t, err, messages.Refusal_CODE_INVALID, "one of the Middleware is nil")
}

func TestWhatMiddlewareMakesOfAnAttempt(t *testing.T) {
	type next = func(context.Context) error
	errSour := errors.New("sour")
	taste := cluster.Func("taste", func(_ context.Context, fruit string) (string, error) {
		switch fruit {
		case "lemon":
			return "half", errSour
		case "durian":
			panic("the smell")
		}
		return "sweet", nil
	}, cluster.Retries(1))
	swallow := func(ctx context.Context, next next) error {
		defer func() { _ = recover() }()
		_ = next(ctx)
		return nil
	}
	for name, c := range map[string]struct {
		middleware      cluster.Middleware
		fruit           string
		result, failure string
		attempts        int
	}{
		"it sees the error's type, and may make it permanent": {fruit: "lemon", failure: "taste: sour", attempts: 1,
			middleware: func(ctx context.Context, next next) error {
				err := next(ctx)
				if errors.Is(err, errSour) {
					return cluster.Permanent(fmt.Errorf("%s: %w", cluster.FunctionName(ctx), err))
				}
				return err
			}},
		"it may fail a success": {fruit: "pear", failure: "sour", attempts: 2,
			middleware: func(ctx context.Context, next next) error { return errors.Join(next(ctx), errSour) }},
		"a dropped error gives the zero value": {fruit: "lemon", attempts: 1, middleware: swallow},
		"a dropped panic is no success":        {fruit: "durian", failure: "the function has not returned", attempts: 2, middleware: swallow},
		"nor is a function that was not called": {fruit: "pear", failure: "call next", attempts: 2,
			middleware: func(context.Context, next) error { return nil }},
		"its own panic fails the attempt": {fruit: "pear", failure: "panic: oops", attempts: 2,
			middleware: func(context.Context, next) error { panic("oops") }},
		"a context from elsewhere is refused": {fruit: "pear", failure: "not derived", attempts: 1,
			middleware: func(_ context.Context, next next) error { return next(context.Background()) }},
		"it may call twice": {fruit: "pear", result: "sweet", attempts: 1,
			middleware: func(ctx context.Context, next next) error { return errors.Join(next(ctx), next(ctx)) }},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Explore(t, 1, func(sim *testkit.Sim) {
				w := world{sim, sim.Cluster(testkit.Funcs(taste), testkit.Middleware(c.middleware)), sim.Context()}
				future := started(w, taste, c.fruit)
				result, err := future.Wait(w.ctx)
				if c.failure == "" {
					require.NoError(w, err)
				} else {
					require.ErrorContains(w, err, c.failure)
				}
				require.Equal(w, c.result, result)
				require.Len(w, w.firstJob(future.ID()).Attempts, c.attempts)
			})
		})
	}
}

func TestMiddlewareAndMetaReachEachMemberOfAnIteration(t *testing.T) {
	describe := func(ctx context.Context) string {
		return fmt.Sprint(ctx.Value(trailKey{}), cluster.Attempt(ctx).Meta["trace"])
	}
	survey := cluster.Iterate("survey", cluster.Iteration[int, int, int, string, string]{
		Load:   func(context.Context, int) (int, error) { return 0, nil },
		Map:    func(ctx context.Context, _, _ int) (string, error) { return describe(ctx), nil },
		Reduce: func(a, b string) string { return a + " " + b },
		Update: func(ctx context.Context, _ int, mappers string) (int, *string, error) {
			return 0, new(describe(ctx) + " " + mappers), nil
		},
	})
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		w := world{sim, sim.Cluster(testkit.Workers(3), testkit.Funcs(survey), testkit.Middleware(marking("m"))), sim.Context()}
		future, err := survey.Submit(w.ctx, w, 0, []int{1, 2}, cluster.Meta("trace", "7"))
		require.NoError(w, err)
		require.Equal(w, "m7 m7 m7", resultOf(w, future))
	})
}

var readMeta = cluster.Func("read-meta", func(ctx context.Context, failures int) (string, error) {
	attempt := cluster.Attempt(ctx)
	if attempt.Number <= failures {
		return "", errors.New("not yet")
	}
	trace := attempt.Meta["trace"]
	// This must not reach the other jobs.
	clear(attempt.Meta)
	return trace, nil
}, cluster.Retries(1))

func TestMeta(t *testing.T) {
	const invalid = messages.Refusal_CODE_INVALID
	inEveryWorld(t, []cluster.Handler{readMeta}, worldCases{
		"it reaches every job and every attempt": func(w world) {
			batch, err := readMeta.Map(w.ctx, w, []int{0, 0, 1, 0, 0, 0}, cluster.Meta("trace", "x"))
			require.NoError(w, err)
			traces, err := batch.Wait(w.ctx)
			require.NoError(w, err)
			require.Equal(w, "xxxxxx", strings.Join(traces, ""))
		},
		"a key is compared without it": func(w world) {
			first := started(w, readMeta, 0, cluster.Key("k"), cluster.Meta("trace", "first"))
			require.Equal(w, first.ID(), started(w, readMeta, 0, cluster.Key("k")).ID())
			require.Equal(w, "first", resultOf(w, started(w, readMeta, 0, cluster.Key("k"), cluster.Meta("trace", "second"))))
			_, err := readMeta.Submit(w.ctx, w, 1, cluster.Key("k"), cluster.Meta("trace", "first"))
			require.Equal(w, messages.Refusal_CODE_CONFLICT, messages.CodeOf(err))
		},
		"it has limits": func(w world) {
			_, err := readMeta.Submit(w.ctx, w, 0, cluster.Meta("trace", strings.Repeat("x", messages.MaxMetaBytes)))
			w.refused(err, invalid, "over the limit of 16 KiB")
			_, err = readMeta.Submit(w.ctx, w, 0, cluster.Meta("", "x"))
			w.refused(err, invalid, "a key of the meta is empty")
			var many []cluster.Option
			for i := range messages.MaxMeta + 1 {
				many = append(many, cluster.Meta(fmt.Sprint(i), ""))
			}
			_, err = readMeta.Submit(w.ctx, w, 0, many...)
			w.refused(err, invalid, "65 keys, over the limit of 64")
		},
	})
}

func TestMetaOutlastsItsLeader(t *testing.T) {
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		pool := sim.Cluster(testkit.Workers(0))
		w := world{sim, pool, sim.Context()}
		future := started(w, readMeta, 0, cluster.Key("k"), cluster.Meta("trace", "first"))
		pool.RestartLeader()
		require.Equal(w, future.ID(), started(w, readMeta, 0, cluster.Key("k"), cluster.Meta("trace", "second")).ID())
		pool.AddWorker(testkit.Machine{Funcs: []cluster.Handler{readMeta}})
		require.Equal(w, "first", resultOf(w, future))
	})
}

func TestLaterStepsReadADroppedErrorAsTheZeroValue(t *testing.T) {
	forgive := func(ctx context.Context, next func(context.Context) error) error {
		_ = next(ctx)
		return nil
	}
	noWords := cluster.Func("no-words", func(context.Context, int) ([]string, error) { return nil, errors.New("none") })
	testkit.Explore(t, 1, func(sim *testkit.Sim) {
		w := world{sim, sim.Cluster(testkit.Funcs(halve, addUp, noWords, length), testkit.Middleware(forgive)), sim.Context()}
		flow := cluster.NewWorkflow("forgiving")
		halves := halve.Over(flow, []int{4, 3, 6})
		total := addUp.After(flow, halves)
		lengths := length.Each(flow, noWords.Step(flow, 0))
		run := w.submitted(flow)
		require.Equal(w, []int{2, 0, 3}, stepResult(w, halves, run))
		require.Equal(w, 5, stepResult(w, total, run))
		require.Empty(w, stepResult(w, lengths, run))
	})
}

package rpc

import (
	"context"
	"errors"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster/muster/cluster/internal/inflight"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// These bound what all the calls of the API take together, beside the budgets of [NewIntake].
var (
	arrivingLimits = inflight.Limits{Medium: 64 << 20, Large: 3 * messages.MaxRequest}
	lastingLimits  = inflight.Limits{Medium: 128 << 20, Large: 16 << 20}
	answerLimits   = inflight.Limits{Medium: 256 << 20, Large: 256 << 20}
	readingLimits  = inflight.Limits{Medium: 128 << 20, Large: 2 * messages.MaxRequest}
	checkingLimits = inflight.Limits{Medium: 64 << 20, Large: 256 << 20}
)

// budgets bounds the calls of a group of methods. A budget that is nil has no bound.
type budgets struct {
	intake *Intake
	// lasting takes over the requests of streams, which may stay for ever and so must not be waited for.
	lasting *inflight.Budget
	// checking is for the work on workflows that are submitted.
	checking *inflight.Budget
	// reading is for the answers that are being worked out, and answers for those that callers have yet to read.
	reading, answers *inflight.Budget
}

func newAPIBudgets() budgets {
	return budgets{
		intake:   NewIntake("requests", messages.MaxRequest, messages.MaxRequestMemory, arrivingLimits),
		lasting:  inflight.NewBudget("requests for streams", lastingLimits),
		checking: inflight.NewBudget("workflows that it is checking", checkingLimits),
		reading:  inflight.NewBudget("answers that it is working out", readingLimits),
		answers:  inflight.NewBudget("answers on their way from it", answerLimits),
	}
}

// unbounded keeps only the limits of each request. It is for the methods that servers call for requests that already count,
// where a wait could be a wait for itself.
func (b budgets) unbounded() budgets {
	return budgets{intake: &Intake{MaxEncoded: b.intake.MaxEncoded, MaxDecoded: b.intake.MaxDecoded}}
}

// unwrapped gives the request that a job makes, or else the request itself.
func unwrapped(request proto.Message) proto.Message {
	if forJob, is := request.(*wire.ForJobRequest); is {
		return forJob.Unwrap()
	}
	return request
}

// serve reads the request of the call under ctx and serves it, with room for it and for the work on its answer.
func (b budgets) serve(ctx context.Context, request proto.Message, serve Serve, send func(proto.Message) error) error {
	room, size, err := SourceOf(ctx).receiveOnly(ctx, request)
	defer func() { room.Release() }()
	if err != nil {
		return err
	}
	staying := room.Counts() && lasts(request)
	if staying {
		room.Release()
		if room, err = b.lasting.Try(size); err != nil {
			return err
		}
	}
	work, err := b.awaitWork(ctx, unwrapped(request))
	if err != nil {
		return err
	}
	defer work.Release()
	return serve(ctx, request, func(response proto.Message) error {
		// From here on the caller sets the pace, and nobody may have to wait for that.
		work.Release()
		if !staying {
			room.Release()
		}
		return send(response)
	})
}

func (b budgets) awaitWork(ctx context.Context, request proto.Message) (inflight.Room, error) {
	deadline := time.Now().Add(inflight.Patience)
	if size := inflight.ExpectedCheck(request); size > 0 {
		return b.checking.Await(ctx, size, deadline)
	}
	return b.reading.Await(ctx, inflight.ExpectedAnswer(request), deadline)
}

func lasts(request proto.Message) bool {
	streams, _ := Streams(unwrapped(request))
	return streams
}

// handler serves one method.
func (b budgets) handler(method protoreflect.MethodDescriptor, serve Serve, options connect.HandlerOption) http.Handler {
	initializer := connect.WithRequestInitializer(filledWith(method.Input()))
	if method.IsStreamingServer() {
		return b.intake.Divert(connect.NewServerStreamHandlerSimple(pathOf(method),
			func(ctx context.Context, request *envelope, stream *connect.ServerStream[envelope]) error {
				return ToWire(explainEnd(ctx, b.serveStream(ctx, request.Message, serve, stream)))
			}, options, initializer))
	}
	return keepingRoom(b.intake.Divert(connect.NewUnaryHandlerSimple(pathOf(method),
		func(ctx context.Context, request *envelope) (*envelope, error) {
			response, err := b.serveUnary(ctx, request.ProtoReflect().New().Interface(), serve)
			return &envelope{response}, ToWire(err)
		}, options, initializer)))
}

func (b budgets) serveStream(ctx context.Context, request proto.Message, serve Serve, stream *connect.ServerStream[envelope]) error {
	pace, answers := paceOf(ctx), b.answers
	defer pace.expectRead()
	if _, events := request.(*messages.EventsRequest); events {
		// A slow reader of events is not cut off, so it must hold no room. It is told how many events it has missed, which
		// a new stream could not tell it.
		pace, answers = nil, nil
	}
	return b.serve(ctx, request, serve, func(response proto.Message) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		// An answer does not wait for room, since it already takes the memory that the room stands for.
		room, err := answers.Try(proto.Size(response))
		if err != nil {
			return err
		}
		defer room.Release()
		pace.expectRead()
		defer pace.relax()
		return stream.Send(&envelope{response})
	})
}

func (b budgets) serveUnary(ctx context.Context, request proto.Message, serve Serve) (only proto.Message, err error) {
	err = b.serve(ctx, request, serve, func(response proto.Message) error {
		room, err := b.answers.Try(proto.Size(response))
		if err == nil {
			keepUntilWritten(ctx, room.Release)
			only = response
		}
		return err
	})
	endReports(ctx)
	if err == nil && only == nil {
		err = errors.New("the request was not answered")
	}
	paceOf(ctx).expectRead()
	return only, err
}

type releasesKey struct{}

// keepingRoom serves [keepUntilWritten]. Connect writes a call's one response after its handler has returned.
func keepingRoom(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var releases []func()
		defer func() {
			for _, release := range releases {
				release()
			}
		}()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), releasesKey{}, &releases)))
	})
}

// keepUntilWritten calls release once the one response of the call under ctx has been written.
func keepUntilWritten(ctx context.Context, release func()) {
	releases := ctx.Value(releasesKey{}).(*[]func())
	*releases = append(*releases, release)
}

package actors

import (
	"maps"
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/muster/muster/actors/internal/gang"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/actors/internal/seam"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// rollCalls is how many roll calls a gang sends to workers that do not answer before it gives its places back.
const rollCalls = 3

type (
	gangKey struct {
		workflow int64
		step     int
	}
	// forGang wraps a message for a Gang. It is sent to the LifecycleManager, because only that knows the Gangs' PIDs.
	forGang struct {
		gang    gangKey
		message any
	}
	gangEnded struct {
		gang gangKey
		pid  *actor.PID
	}
	mailFrom struct {
		worker *messages.WorkerInfo
		mail   *wire.Mail
	}
	mailTo struct {
		internal
		worker string
		mail   *wire.Mail
	}
	gangRevised struct{ step *plan.Step }
	evict       struct{}
	callAgain   struct{ number uint64 }
)

// rollCall is the check, before each generation of a gang starts, that all its workers answer. It finds a free port for
// the master. It also keeps the gang from starting, and from forgetting its losses, while another of its workers is
// dead but has not timed out yet.
type rollCall struct {
	number uint64
	// absent holds the workers that have not answered.
	absent  map[string]bool
	master  string
	address string
	port    int32
	calls   int
	timer   seam.Timer
}

// gangActor is a Gang: it knows a gang's members and their failures, tells the Workflow what to
// commit, and passes the members' mail between them.
type gangActor struct {
	deps     *dependencies
	key      gangKey
	workflow *actor.PID
	formed   progress.Gang
	gang     *gang.Gang
	call     rollCall
}

func (g *gangActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		g.start(ctx)
	case *actor.Stopped:
		g.call.timer.Cancel()
	case grantsMade:
		g.startRollCall(ctx, message)
	case callAgain:
		if message.number == g.call.number && g.gang.Calling() {
			g.callRoll(ctx)
		}
	case *wire.Result:
		g.end(ctx, message)
	case gangRevised:
		g.gang.Revise(message.step)
	case evict:
		g.make(ctx, g.gang.Evict())
	case mailFrom:
		if message.mail.Kind == wire.Mail_KIND_ROLL_CALL {
			g.notePresent(ctx, message)
		} else {
			g.relay(ctx, message.mail)
		}
	}
}

func (g *gangActor) start(ctx actor.Context) {
	taken, move, err := gang.New(g.formed)
	if err != nil {
		panic(err)
	}
	g.gang = taken
	g.make(ctx, move)
}

func (g *gangActor) make(ctx actor.Context, move progress.Move) {
	ctx.Send(g.workflow, move)
	if move.Verdict != 0 {
		ctx.Send(ctx.Parent(), gangEnded{g.key, ctx.Self()})
	}
}

func (g *gangActor) end(ctx actor.Context, result *wire.Result) {
	move, err := g.gang.End(g.deps.Clock.Now(), result)
	if err != nil {
		panic(err)
	}
	g.make(ctx, move)
}

func (g *gangActor) startRollCall(ctx actor.Context, made grantsMade) {
	workers, refusal := g.gang.Grant(made.grants)
	if workers == nil {
		g.make(ctx, refusal)
		return
	}
	g.call.timer.Cancel()
	g.call = rollCall{number: made.grants[0].Attempt, absent: map[string]bool{}, master: workers[0]}
	for _, worker := range workers {
		g.call.absent[worker] = true
	}
	g.callRoll(ctx)
}

func (g *gangActor) callRoll(ctx actor.Context) {
	g.call.calls++
	if g.call.calls > rollCalls {
		g.make(ctx, g.gang.GiveBack())
		return
	}
	mail := &wire.Mail{Kind: wire.Mail_KIND_ROLL_CALL, Workflow: g.key.workflow, Step: g.formed.Step.Name, Round: g.call.number}
	for _, worker := range slices.Sorted(maps.Keys(g.call.absent)) {
		ctx.Send(ctx.Parent(), mailTo{worker: worker, mail: mail})
	}
	g.call.timer.Set(g.deps.Runtime, g.deps.settings.interval, ctx.Self(), callAgain{g.call.number})
}

func (g *gangActor) notePresent(ctx actor.Context, answer mailFrom) {
	call, name := &g.call, answer.worker.Name
	if !g.gang.Calling() || answer.mail.Round != call.number {
		return
	}
	if name == call.master {
		call.address = answer.worker.Address
		call.port = answer.mail.Port
		if call.port == 0 && !g.formed.Step.IsFunction() {
			return
		}
	}
	delete(call.absent, name)
	if len(call.absent) > 0 {
		return
	}
	call.timer.Cancel()
	move, err := g.gang.Start(call.address, call.port)
	if err != nil {
		g.deps.Logger.Warn("a gang's places were released", "workflow", g.key.workflow, "step", g.formed.Step.Name, "cause", err)
	}
	g.make(ctx, move)
}

// relay passes a mapper's mail to the master and the master's to the mappers, once to each worker.
// It drops what comes from a former member, or between generations.
func (g *gangActor) relay(ctx actor.Context, mail *wire.Mail) {
	ledger := g.gang.Ledger()
	rank, member := ledger.Rank(mail.From)
	if !member || !g.gang.Running() {
		return
	}
	var to groups[string, uint64]
	add := func(member uint64) {
		if member != 0 && member != mail.From {
			to.add(g.gang.WorkerOf(member), member)
		}
	}
	switch {
	case rank != 0:
		add(ledger.At(0))
	case len(mail.To) == 0:
		for _, member := range ledger.Members() {
			add(member)
		}
	default:
		for _, rank := range mail.To {
			add(ledger.At(rank))
		}
	}
	for worker, members := range to.all {
		ctx.Send(ctx.Parent(), mailTo{worker: worker, mail: &wire.Mail{
			Kind: mail.Kind, Rank: int32(rank), To: members, Round: mail.Round, Master: mail.Master, Value: mail.Value,
		}})
	}
}

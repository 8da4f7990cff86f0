package actors

import "github.com/asynkron/protoactor-go/actor"

// awaitStartTime lets a delayed workflow begin if its time has come, and otherwise sets its alarm. It reports whether the
// time has just come.
func (w *workflow) awaitStartTime(ctx actor.Context) (reached bool) {
	start, awaited := w.progress.AwaitedStart()
	if !awaited {
		return false
	}
	if start.After(w.deps.Clock.Now()) {
		if w.startAlarm == nil {
			w.startAlarm = &alarm{}
		}
		w.startAlarm.set(w.deps.Runtime, ctx.Self(), start)
		return false
	}
	w.cancelStartAlarm()
	w.progress.ReachStart()
	return true
}

func (w *workflow) checkStartTime(ctx actor.Context) {
	if !w.progress.Over() && w.awaitStartTime(ctx) {
		w.wantFlush(ctx)
	}
}

func (w *workflow) cancelStartAlarm() {
	if w.startAlarm != nil {
		w.startAlarm.cancel()
	}
}

package cluster

import "context"

// progressPost is an [actors.Post] that passes progress on.
type progressPost interface {
	SetProgress(done, total int64, note string)
}

// Progress says how far a function has come, in units of its own, for "muster jobs" to show while it runs. A total of zero
// means that it is unknown, and the note is cut at [messages.MaxProgressNote] bytes.
//
// It is cheap enough for an inner loop: the latest call travels with the worker's next heartbeat, and nothing is stored.
// Outside a function it does nothing.
func Progress[N ~int | ~int32 | ~int64](ctx context.Context, done, total N, note string) {
	a := attemptOf(ctx)
	if a == nil {
		return
	}
	if post, is := a.post.(progressPost); is {
		post.SetProgress(int64(done), int64(total), note)
	}
}

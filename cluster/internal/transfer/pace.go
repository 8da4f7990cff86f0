package transfer

// Pace bounds the bytes that transfers have on their way, so that other traffic never waits long behind them. Its zero
// value is ready, and it is safe for concurrent use.
type Pace struct{}

package interrupt

// OnSuspend does nothing, as Windows has no Ctrl-Z.
func OnSuspend(func() (resume func())) (stop func()) { return func() {} }

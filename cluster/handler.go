package cluster

import "github.com/muster/muster/actors"

// Handler is Go code to register with a node or worker: what [Func], [Iterate] and [Detector] give.
type Handler interface {
	// Routine is how a worker, real or simulated, runs it. Programs have no need to call it.
	Routine() actors.Routine
}

func libraryOf(handlers []Handler, middleware []Middleware) (actors.Library, error) {
	if err := checkMiddleware(middleware); err != nil {
		return nil, err
	}
	library := actors.Library{}
	for _, handler := range handlers {
		if handler == nil {
			return nil, invalid("one of the Funcs is nil")
		}
		if err := library.Add(wrapped{handler, middleware}.Routine()); err != nil {
			return nil, invalid("%v", err)
		}
	}
	return library, nil
}

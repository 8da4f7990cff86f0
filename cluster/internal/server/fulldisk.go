package server

import "github.com/muster/muster/messages"

// blameDisk puts the cause in place of its effects. A write that fails ends the term, and whether a request is then
// refused for its commit, for the end of the term or for want of a leader is a matter of chance.
func (s *Server) blameDisk(err error) error {
	if messages.CodeOf(err) != messages.Refusal_CODE_UNAVAILABLE {
		return err
	}
	switch cause := s.store.DiskError(); {
	case cause == nil:
		return err
	case s.port == nil:
		return unavailable("the node cannot store its state: %v", cause)
	default:
		return unavailable("the server at %s cannot store its state: %v", s.Address(), cause)
	}
}

// Package executor runs attempts and detectors on this machine, for the actors.
//
// # Reasons
//
// A result that a signal may have caused waits a moment. A service manager signals a worker and its jobs in no promised order,
// so the executor gives the worker up to a second to say that it is leaving. An ordinary success never waits, except in a Slurm
// allocation. Slurm signals children first, so a shell can exit 0 before anything else is told, but it sends CONT to all
// beforehand, and after that every result waits.
//
// A success outlives a hand-back only if the function cannot have noticed. A function may return nil with half of its work done
// when its context ends, and nothing in the result shows that. So its context notes whether Done was asked for, or Err gave an
// error.
//
// A worker that is short of something says hello again with fewer slots. Placement, gangs and "muster why" then need no second
// notion of room, and a leader of any release understands it. Descriptors and threads are measured before a helper starts,
// because Go ends a program that is refused a thread.
package executor

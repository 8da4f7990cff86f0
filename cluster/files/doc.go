// Package files looks after the inputs and outputs of commands, on the machine that runs them. It decides whether a job can
// be reused, clears the way for one that must run, and records what it made.
//
// The records lie beside the outputs, in the project's .muster/outputs, so they move with the project and every worker that
// sees the outputs sees them too. None is synced. Whatever is lost only makes a job run again, or a file be moved aside
// that could have been removed.
//
// For a staged workflow it takes the submitter's [Snapshot], and makes the [Delivery] of the outputs.
//
// It is shared by workers, the testkit and the command line. Nothing in it is for programs to use.
package files

// Package wire is what crosses the actors' seams: the frames of a link, the records of a store, and
// the encoding of the values in both.
//
// It is exported because the actors, a real node and the testkit share it. Programs have no use for it.
package wire

// Package conformance is the one suite for each of [actors.Store] and [actors.Link]. The real implementations and the
// testkit's all run it, so that the simulation cannot drift from what it stands for.
//
// The tests of both cluster and testkit import it, so it can be internal to neither. It lies under testdata to stay out
// of the module's API.
package conformance

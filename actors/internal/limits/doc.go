// Package limits decides when a job may start under the limits and rates that workflows share by key. It has no clock
// or I/O, and knows nothing of workers: placement asks it which of the waiting jobs are worth finding room for.
//
// Each key has a gate. Jobs that must pass the same gates, and need the same of a worker, wait in one [Line], which is
// open or closed as a whole. So no event costs more for the number of jobs that wait.
//
// Jobs wait for a key outside the queue, in one line for each set of keys and needs. Only the first job of an open line is in
// the queue, and a free place opens one line for each of the first few kinds of need. So a pass pays nothing for those that
// wait, none of them earns a hold, and a job that fits no worker blocks no other. Such jobs are not sent ahead, since they
// would take a place while they only waited.
//
// A rate is a log of starts, because a bucket lets twice its number through in one span. A grant takes a place at once, and the
// place is dated only when the worker says that the attempt has started. The Prorater stores the log, with the undated
// attempts, ahead of its grants. A key's rule is stored with the submit, along with a count of the stored workflows that name
// it.
package limits

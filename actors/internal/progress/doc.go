// Package progress is the state of one live workflow: which steps are ready, which jobs wait or run,
// and what an outcome leads to. It has no clock, and only reads the store. Each call notes what it
// changed, and Flush hands that over to be committed.
//
// # Reasons
//
// Jobs may start in any order. A step's ready jobs are an index set in memory, and the Prorater knows only their number. The
// set of placed jobs is stored as one number up to its first gap, which is all that the first release has, and from there in
// pages of 1,024 indexes. A commit writes only the pages that it touches. Which jobs still wait for the ones that they follow
// is not stored, because it follows from those that have finished.
//
// A followed step keeps its successes in an index set, and its followers' jobs are blocked until theirs are in it. A new leader
// reads the set from the finished records. A job that is skipped for a failure gets a record at once, which costs no more than
// the failure did. Those lost in bulk, to max_fails, get none: their step is stopped when nothing else is left of it. A
// follower's path counts as just longer than its parent's, or the whole first step would go before any item's second.
//
// A retry suspends what used the survivors of a step, and all behind that, since only the step's end tells whether they have
// changed. If they have, one number in each step's record voids its successes. Such steps store no runs, which do not say in
// which revival a job succeeded. The redo waits until none of their jobs runs, so that no job sees its input change.
//
// A delayed job is the Workflow's alone. Its record holds when it is due, and the Workflow has one heap and one timer. The
// Prorater hears of it only when that time has come. The time is then taken out of the record, which costs a write and spares
// every reader a clock.
//
// A job's rung is not stored, but the memory that it has outgrown. That still means something once the ladder has been changed,
// and for candidates whose ladders differ. The job is offered by itself with larger needs, as a barred job is with fewer
// workers.
//
// A pause or a change makes all of a workflow's offers anew. The Prorater returns the edition of the offers with each grant,
// and the Workflow turns down an older one. So placement knows nothing of pauses, and no job starts in a place that was found
// for other needs.
package progress

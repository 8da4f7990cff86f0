// Package placement decides which job runs where. It knows how many jobs of each step wait, not
// which, and has no clock or I/O: the Prorater feeds it and carries out what it grants.
//
// A pass has two tiers. The first sorts the workers that have room by quality, cuts them into at most five groups and
// shuffles each: 4 workers make groups of 2 and 2, 7 make 3, 3 and 1, and 100 make five of 20. The second gives each worker
// in turn one job, and repeats while anything fits. The other rules bend that choice, and each file begins with its own:
//
//	hold.go      keeps a worker for a job that small ones keep passing over
//	ahead.go     sends short jobs to wait in a busy slot, once the program's last job on that worker has succeeded
//	recall.go    takes them back for more urgent work, a gang or a hold, or because their slot does not move
//	checks.go    finds out with light needs whether a job can be reused
//	nearness.go  brings a staged job to its large inputs
//	suspects.go  runs a job that may be killing its workers by itself
//
// # Reasons
//
// Waiting needs are indexed by what they ask for, in a tree whose nodes know the least need and the best job below them. A
// workflow's rank changes with each job, so only its first 16 needs share that tree. The rest have a tree of the workflow's
// own, which its rank does not affect.
//
// Each user has an index of their own when the pool is shared by user. A user's rank changes with every job, and in a shared
// tree all their workflows would have to move. So a choice costs one comparison for each user who waits, and nothing more for
// their workflows. Where shares are uneven a slot counts against its last job instead of its first, since jobs that are sent
// ahead would otherwise change no rank, and workflows would just take turns.
//
// Sending ahead is the ordinary choice, made early. The pool asks which job would get a slot if it were free, and sends that
// one if it is quick. So shares, priorities and holds need no second set of rules. A slot counts against the workflow of its
// first job, and passes on with each result. Where workflows share a slot, only the Slave knows its order, so it tells a
// Workflow when its job is first. Steps of one resident group share slots too, and take turns of 5 ms, so that their jobs stay
// in runs. A released leader that takes over ignores that a slot is shared. It books the slot once and counts such jobs as
// waiting until they end, so nothing needs to wait for an upgrade.
//
// A reuse teaches placement only about checks. A rerun needs hundreds of jobs in each slot to be quick, but a reuse says
// nothing of how long the command takes or whether the machine can run it. So such jobs go as checks, which can neither hold up
// a slot nor fail. For a heavy step the checks are a second step to the pool, with light needs, so that queues, holds and
// "muster why" need no second set of rules.
//
// Bars give way. A worker that could not start a step's job is barred from the step only while a suitable worker without a bar
// is left. Failing the waiting jobs outright would be quicker, but each would lack an attempt and an exit status, and a machine
// that had been repaired would never be found out.
//
// Only the leader weighs an estimate against a worker's time. A heartbeat gives the time left, not an end, so no clocks need
// agree. A worker that refused jobs itself would pass them back and forth without pause with a leader of the first release.
// Waiting jobs are sorted into classes by the time that they need only once a worker with a limit has joined, so other pools
// pay nothing for it.
//
// Parking is not committed. The worker's heartbeats repeat which attempts are parked and which want room, each with a number,
// and the Slave repeats a resume until it shows. A resume holds only in its session. A new leader books every attempt in full
// until the worker's hello, so it errs towards too little room. The jobs behind a parked one go back, because its slot's memory
// stays with it.
//
// The Slave says whether a loss was a job's own, by counting what ran on the worker. Placement only makes that likely, so it
// can give up on a suspect's solitude at any time, and nothing about that needs to be stored.
package placement

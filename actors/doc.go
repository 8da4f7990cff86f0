// Package actors is Muster's actors: on the leader a LifecycleManager and its children, and on each
// machine a Worker.
//
//	LifecycleManager            one for each term of leadership
//	├─ Slave                    one for each worker          ◄── link ──►  Worker
//	├─ Workflow                 one for each live workflow
//	├─ Job                      one for each placed job
//	├─ Gang                     one for each live gang
//	├─ CancellationObserver     one for each workflow with a detector or a cancellation
//	├─ Admission                lets in submits, uploads, settings and retries
//	├─ Retention                removes what has expired or is to be forgotten
//	├─ Timetable                keeps the schedules
//	├─ Prorater                 the scheduler
//	└─ Journal                  groups changes into commits
//
// They reach the world only through a [Clock], a [Store], a [Link] and an [Executor], and start no
// goroutine, so the testkit can run them on one thread from a seed.
//
// Programs use package cluster or package testkit, and of this package need only [NewSystem]. The
// rest is exported for Muster's own packages, and is of three kinds:
//
//   - The seams, with [SpawnLeader] and [SpawnWorker], start the actors on a real or a simulated world.
//   - Functions of a workflow or a schedule, such as [Preview], [Footprints] and [NextDue], tell a client what a leader would
//     make of it.
//   - Functions of a [View], such as [Read], [NeededFiles] and [StaleReuse], answer from the state without a leader.
package actors

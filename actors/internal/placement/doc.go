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
package placement

// Package records lays Muster's state out in the key-value store.
//
// A key is one letter or digit and then big-endian numbers, so that what is written together lies together
// and new keys mostly come last in their range. The values are protobuf messages.
//
//	c                          ClusterRecord
//	h name                     WorkerRecord
//	w workflow                 WorkflowStatus
//	d workflow                 Workflow, with all that has been changed since its submit
//	l workflow                 empty; the workflow has not ended
//	i workflow                 UpdateRecord, until the workflow has found the jobs that it keeps
//	s workflow step            StepRecord
//	s workflow step page       PlacedRecord *
//	o workflow step index      JobRecord of a job that runs, or waits to be tried again
//	o workflow step last first OpenRunRecord *
//	j workflow step index      JobRecord of a job that has finished
//	j workflow step last first DoneRunRecord *
//	p workflow step index      the job's checkpoint
//	p workflow step index n    the nth Attempt in the job's list, once its JobRecord no longer holds it
//	p workflow step 0 c name   BarRecord of candidate c on the named worker
//	p workflow step 10000001   ExceptionsRecord, which needs the feature "steering"
//	f workflow version         FinishedRecord
//	k key                      the digest, then the id, of the workflow with this idempotency key
//	n name 0 ^workflow         empty; the latest comes first
//	b submitter 0 ^workflow    likewise
//	a "l" key                  LimitRecord of a limit
//	a "r" key                  LimitRecord of a rate
//	a "w" key                  WindowRecord of a rate
//	u upload                   UploadRecord
//	r table 0 last row         RowsRecord
//	t workflow upload          empty; the workflow has claimed the upload, or for 0 none has
//	e time workflow            empty; the workflow ended at this time
//	e "k" time workflow        how long the workflow is kept, if it has its own time; that is over at this time
//	q name                     ScheduleStatus
//	v name                     Workflow that the schedule submits
//	x prefix                   empty; the keys that start with prefix are being deleted
//	y time workflow            the number of its jobs; the workflow is dormant, and starts at this time
//	z workflow                 that time and that number; a dormant workflow has this key in place of l
//	g "c" workflow             ChildRecord
//	g "l" parent workflow      the name of the parent's step; the child has not ended
//	g "h" keeper workflow      empty; the child has expired, and is kept until the keeper has ended
//	1 workflow                 empty; the workflow is staged
//	1 workflow step index      the attempt and the revival of a staged job's success, and then its outputs as a Reusable
//	2 digest                   when it was last of use, and then a Reusable
//	3 digest                   when some outputs were last made, and then a summary of what their job was given
//	5 workflow                 Workflow as it was before it was first changed, if it has been
//	5 workflow n               its nth RevisionRecord, from 0
//	m ":feature:" name         empty; something that uses the feature has been stored
//
// Keys with a star need the feature "runs". The key of a run starts with its last index, so one forward seek from a
// job's own key finds either that record or the run that holds the job. [StepJobs] reads both.
//
// Attempts and bars lie among the checkpoints because a leader of the first release deletes that
// range when it forgets a workflow, and reads it only by whole keys.
//
// Capital letters are left to the server that the actors run in.
//
// # Reasons
//
// A run holds only neighbours, and its key starts with its last index. One seek then finds any job, with no second index to
// keep. Jobs that end out of order make shorter runs, at worst one record each. An open run is not rewritten as its jobs end:
// any other record of a job overrides it, and it is deleted after the last.
//
// A workflow of one job stores no record of its step and no list of finished jobs, unless it fails or is cancelled. Both follow
// from its status.
//
// Older attempts leave a job's record, which is written twice for each attempt. An empty one stays for each, because a released
// leader numbers attempts by counting them. Those two bytes are all that still grows with the square: 2 MB for 1,000 attempts.
// Snoozes have no bound, so from the tenth attempt on each replaces the one before it.
package records

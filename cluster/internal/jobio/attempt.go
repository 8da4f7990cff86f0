package jobio

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/protocol"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file holds what is done to the outputs before and after an attempt.

// maxKeptResult bounds the result that a record keeps for reuse, once it is compressed.
const maxKeptResult = 1 << 20

// Begin clears the job's outputs, claims them and makes their folders. It gives the arguments to run. Whether or not it
// fails, [Job.Finish] must follow.
func (j *Job) Begin(ctx context.Context) (args []string, err error) {
	// Hashing the inputs may have taken long, and only what is there now may be removed.
	if err := j.lookAtOutputs(ctx); err != nil {
		return nil, err
	}
	for _, o := range j.outputs {
		if bytes.Equal(o.Record.GetJob(), j.identity()) && o.Record.Number > j.assignment.Number {
			return nil, fmt.Errorf("a later attempt has taken over %s", o.Name)
		}
	}
	if len(j.outputs)+len(j.assignment.Files.Lists) > 0 {
		if err := j.project.Disk.MkdirAll(j.project.Records); err != nil {
			return nil, fmt.Errorf("the records of its outputs cannot be kept: %w", err)
		}
	}
	for _, o := range j.outputs {
		// The claim comes second, or a crash in between would leave it on a file that is not Muster's.
		if err := j.clear(o); err != nil {
			return nil, err
		}
		if err := j.claim(o); err != nil {
			return nil, fmt.Errorf("its output %s cannot be prepared: %w", o.Name, err)
		}
	}
	return j.writeLists(j.project.ListFile(fmt.Sprintf("%x-%d", j.identity(), j.assignment.Attempt)))
}

// identity is the same for all attempts of one job.
func (j *Job) identity() []byte {
	a := j.assignment
	return asBytes(provenance.HashOf(a.Step, fmt.Sprint(a.Workflow, a.Files.SubmittedUnixNano, a.Index)))[:16]
}

func (j *Job) clear(o provenance.Output) error {
	if o.Found == nil {
		return nil
	}
	if reason := j.project.WhyKept(o); reason != "" {
		return j.putAside(o, reason)
	}
	if err := j.project.Disk.RemoveAll(o.Path); err != nil {
		return fmt.Errorf("its earlier output %s cannot be removed: %w", o.Name, err)
	}
	return nil
}

func (j *Job) putAside(o provenance.Output, reason string) error {
	suffix, err := j.project.MoveAside(o.Path)
	if err != nil {
		return fmt.Errorf("%s is in the way, since %s, and cannot be moved aside: %w", o.Name, reason, err)
	}
	name := filepath.Clean(o.Name)
	j.notices = append(j.notices, fmt.Sprintf("moved %s to %s, since %s", name, name+suffix, reason))
	return nil
}

func (j *Job) claim(o provenance.Output) error {
	if err := j.project.Disk.MkdirAll(filepath.Dir(o.Path)); err != nil {
		return err
	}
	if err := j.project.ReplaceRecord(o.Path, j.newClaim(o)); err != nil || !wire.IsFolder(o.Name) {
		return err
	}
	return j.project.Disk.MkdirAll(o.Path)
}

func (j *Job) claimPath(o provenance.Output) string { return j.project.RecordFile(o.Path) }

func (j *Job) newClaim(o provenance.Output) *protocol.OutputRecord {
	a := j.assignment
	return &protocol.OutputRecord{
		Path: j.project.Key(o.Path), Workflow: a.Files.Workflow, Step: a.Step, Job: j.identity(), Attempt: a.Attempt, Number: a.Number,
		Mentioned: j.inputs.mentioned, FolderInode: j.project.FolderInode(o.Path), ClaimedUnixNano: j.project.Disk.Now().UnixNano(),
	}
}

func (j *Job) isOwn(record *protocol.OutputRecord) bool {
	return record.GetAttempt() == j.assignment.Attempt && bytes.Equal(record.GetJob(), j.identity())
}

// Claims lists the records that [Job.Begin] wrote. If the worker dies, whoever ends the command should then touch them, so
// that the next attempt may remove what it left.
func (j *Job) Claims() []string {
	var paths []string
	for _, o := range j.outputs {
		paths = append(paths, j.claimPath(o))
	}
	return paths
}

// Verify reads what a command has made, once it has succeeded. The error is for an output that is missing or of the wrong
// kind.
func (j *Job) Verify(ctx context.Context) error {
	for i := range j.outputs {
		o := &j.outputs[i]
		found, err := provenance.Walk{Project: j.project, Context: ctx}.At(o.Path)
		if err := checkOutput(*o, found, err); err != nil {
			return err
		}
		o.Found = &found
	}
	return nil
}

// checkOutput judges what was found at an output's path after a success, or the error that was met there.
func checkOutput(o provenance.Output, found provenance.Content, err error) error {
	switch {
	case filesys.IsAbsent(err):
		return missing("it did not make its output %s. Declaring an output does not redirect to it, as Slurm's --output does: "+
			"the command must write the file itself, such as with >", o.Name)
	case err != nil:
		return fmt.Errorf("its output %s cannot be read: %w", o.Name, err)
	case found.Folder && !wire.IsFolder(o.Name):
		return fmt.Errorf("its output %s is a folder; declare it with a slash at its end", o.Name)
	case !found.Folder && wire.IsFolder(o.Name):
		return fmt.Errorf("its output %s is not a folder; leave out the slash at its end", o.Name)
	case found.Folder && found.Entries == 0:
		return missing("it put nothing in its output %s; if that can be right, have it make an empty file there", o.Name)
	}
	return nil
}

// Finish completes the result of an attempt that has begun, given what [Job.Verify] said of a success. It records that
// success, or else removes what the attempt made.
func (j *Job) Finish(ctx context.Context, result *wire.Result, unverified error) {
	if result.Outcome == messages.Outcome_OUTCOME_SUCCEEDED {
		if err := cmp.Or(j.checkLeftovers(result), unverified); err != nil {
			fail(result, err)
		} else if err := j.record(ctx, result); err != nil {
			fail(result, err)
		}
	}
	switch result.Outcome {
	case messages.Outcome_OUTCOME_SUCCEEDED:
		result.Made = j.made()
	case messages.Outcome_OUTCOME_LOST:
		// Another attempt may be about to use these paths, so one that was given up removes nothing.
		j.eachOwn(func(o provenance.Output) { _ = j.project.Disk.Touch(j.claimPath(o)) })
	default:
		j.discardOutputs()
	}
	for _, list := range j.lists {
		_ = j.project.Disk.RemoveAll(list)
	}
	if len(j.outputs) > 0 && !result.Unstarted {
		result.Why = j.why
	}
	result.Notices = j.notices
}

func fail(result *wire.Result, cause error) {
	result.Outcome = messages.Outcome_OUTCOME_FAILED
	result.Error = cause.Error()
	result.Value = nil
}

func (j *Job) checkLeftovers(result *wire.Result) error {
	if len(j.outputs) == 0 || len(result.Leftovers) == 0 {
		return nil
	}
	return fmt.Errorf("%s was still running after the command had exited and had to be ended, so its outputs may be unfinished; "+
		"wait for it in the command, or raise linger", strings.Join(result.Leftovers, ", "))
}

func (j *Job) record(ctx context.Context, result *wire.Result) error {
	j.doubtInputs(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	j.given.Attempt = asBytes(provenance.HashOf(string(j.identity()), fmt.Sprint(j.assignment.Attempt)))[:16]
	if j.assignment.Capture && len(result.Value) <= maxKeptResult {
		j.given.Result = append([]byte{}, result.Value...)
	}
	for _, o := range j.outputs {
		j.given.Content = o.Found.Hash[:]
		switch claim := j.project.RecordOf(o.Path); {
		case claim == nil:
			// A job that took the output over and failed has removed the claim, and with it what this one had written by then.
			return fmt.Errorf("its claim to the output %s vanished while it ran, so that may not be whole; was %s deleted, or did another run use it?", o.Name, provenance.StateFolder)
		case !j.isOwn(claim):
			return fmt.Errorf("a job of step %q in %q took over its output %s while it ran", claim.Step, claim.Workflow, o.Name)
		}
		if err := j.project.AddToRecord(o.Path, &protocol.OutputRecord{Success: j.given}); err != nil {
			return fmt.Errorf("its output %s cannot be recorded: %w", o.Name, err)
		}
	}
	return nil
}

// doubtInputs keeps a success from being reused if the job may have read something other than what was hashed.
func (j *Job) doubtInputs(ctx context.Context) {
	changed, doubtful := j.changedInputs(ctx)
	touched := doubtful + " was touched while it last ran"
	switch {
	case changed != "":
		j.given.Consumed = j.goneInputs()
		j.given.Spoiled = changed + " changed while it last ran"
		j.notices = append(j.notices, j.changedNotice(changed))
	case doubtful != "" && j.why != touched:
		// Twice in a row it is the job's own doing, as with a chmod that changes nothing.
		j.given.Spoiled = touched
	}
}

func (j *Job) changedNotice(input string) string {
	return fmt.Sprintf("the input %s changed while a job of step %q ran; if the job writes it, declare it as an output", input, j.assignment.Step)
}

// eachOwn visits the outputs that no other attempt has claimed since this one did.
func (j *Job) eachOwn(visit func(provenance.Output)) {
	for _, o := range j.outputs {
		if j.isOwn(j.project.RecordOf(o.Path)) {
			visit(o)
		}
	}
}

func (j *Job) discardOutputs() {
	onlyCopy := j.project.OnlyCopyOf(j.goneInputs())
	j.eachOwn(func(o provenance.Output) {
		if j.project.RecordOf(o.Path).GetFolderInode() != j.project.FolderInode(o.Path) {
			j.discard(o, "its folder was replaced while the job ran")
		} else {
			j.discard(o, onlyCopy)
		}
	})
}

// discard removes what an attempt has left at an output's path or, given a reason to keep it, moves it aside.
func (j *Job) discard(o provenance.Output, whyKept string) {
	if whyKept != "" {
		// If this fails, the file stays without a claim, so no later attempt removes it either.
		_ = j.putAside(o, whyKept)
	} else if err := j.project.Disk.RemoveAll(o.Path); err != nil && !filesys.IsAbsent(err) {
		j.notices = append(j.notices, fmt.Sprintf("the unfinished output %s could not be removed: %v", o.Name, err))
		_ = j.project.Disk.Touch(j.claimPath(o))
		return
	}
	_ = j.project.Disk.RemoveAll(j.claimPath(o))
}

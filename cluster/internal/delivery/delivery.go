// Package delivery writes the outputs of a staged workflow into the submitter's folder.
//
// It follows the workflow by a watch of its own, so a large download never holds up the printing, and what waits to be written
// waits in the cluster. It works out a job's declared outputs from the stored workflow, and takes no name outside them from a worker.
package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/actors"
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/provenance"
	"github.com/muster/muster/cluster/internal/transfer"
	"github.com/muster/muster/messages"
)

const (
	// changesAhead is how many responses of a watch wait while files are written. The rest wait in the cluster.
	changesAhead = 64
	// A group of outputs is downloaded together before any of them is put in place. It ends at either of these.
	groupFiles = 2048
	groupBytes = 32 << 20
)

// Delivery writes the outputs of a staged workflow into a folder, and keeps the records that a run in
// place would. It serves one call.
type Delivery struct {
	Client messages.Client
	Folder string
	// Disk is nil for that of this machine.
	Disk filesys.Disk
	// Progress, if set, is told how many bytes have been downloaded, of those that are known to be needed so far.
	Progress func(done, total int64)
	// Notice, if set, is told of each file that is moved aside.
	Notice func(string)

	// Written counts the outputs that were put in place, Current those that were there already, and Removed the earlier
	// outputs of jobs that have failed.
	Written, Current, Removed int64
	Downloaded                transfer.Moved

	workflow *messages.WorkflowStatus
	declared func(*messages.Job) (cwd string, outputs []string)
	// to is opened when it is first needed, so that a workflow with no outputs leaves no trace.
	to *destination
	// isLive says that the jobs come as they finish, and so are newer than anything in the folder.
	isLive bool
	needed int64
	// An output that cannot be written does not keep the others out. firstFailure is the first, and failures counts them.
	firstFailure error
	failures     int64
}

// stock holds contents between their download and the outputs that are made of them.
type stock interface {
	// gather brings in all the contents of the parcels, and gives the number that it has downloaded.
	gather(ctx context.Context, from messages.Client, parcels []*parcel, progress func(done int64)) (downloaded int64, err error)
	// expect says which outputs are going to be put together.
	expect(parcels []*parcel)
	// assemble makes an output out of contents that have been gathered, and gives its path.
	assemble(p *parcel) (string, error)
	// clear removes an output that was assembled, and did not get its place.
	clear() error
	close()
}

// Fetch delivers what a workflow has made so far. If step is not empty, it leaves the other steps out.
func (d *Delivery) Fetch(ctx context.Context, workflow int64, step string) error {
	defer d.close()
	if hasOutputs, err := d.begin(ctx, workflow); err != nil || !hasOutputs && step == "" {
		return err
	}
	request := &messages.ListJobsRequest{
		Workflow: &messages.WorkflowRef{Id: workflow}, Step: step, WithOutputs: true,
		States: []messages.State{messages.State_STATE_SUCCEEDED, messages.State_STATE_FAILED},
	}
	for {
		page, err := messages.Call(ctx, d.Client, request)
		if err != nil {
			return err
		}
		if err := d.deliver(ctx, page.Jobs); err != nil {
			return err
		}
		if page.NextPageToken == "" {
			return d.outcome()
		}
		request.PageToken = page.NextPageToken
	}
}

// Follow delivers what a workflow has made so far, and then what each job makes, until the workflow has ended.
func (d *Delivery) Follow(ctx context.Context, workflow int64) error {
	defer d.close()
	if hasOutputs, err := d.begin(ctx, workflow); err != nil || !hasOutputs {
		return err
	}
	d.isLive = true
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changes := make(chan []*messages.Job, changesAhead)
	var watchErr error
	watcher.Go(func() {
		defer close(changes)
		watchErr = d.watch(ctx, changes)
	})
	for jobs := range changes {
		// All that has come meanwhile goes together, so that small files share calls.
		for range len(changes) {
			jobs = slices.Concat(jobs, <-changes)
		}
		if err := d.deliver(ctx, jobs); err != nil {
			return err
		}
	}
	return cmp.Or(watchErr, d.outcome())
}

func (d *Delivery) watch(ctx context.Context, changes chan<- []*messages.Job) error {
	request := &messages.WatchRequest{Workflow: &messages.WorkflowRef{Id: d.workflow.Id}, WithJobs: true, WithOutputs: true}
	return messages.Stream(ctx, d.Client, request, func(change *messages.WatchResponse) error {
		select {
		case changes <- change.Jobs:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
}

func (d *Delivery) begin(ctx context.Context, workflow int64) (hasOutputs bool, err error) {
	stored, err := messages.Call(ctx, d.Client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: workflow}, WithSpec: true})
	if err != nil {
		return false, err
	}
	if !stored.Spec.GetStage() {
		return false, messages.Refuse(messages.Refusal_CODE_INVALID, "workflow %d was not staged, so the cluster has none of its files: "+
			"its jobs wrote them on their workers' disks. To have them brought back, submit it with --stage", workflow)
	}
	d.workflow = stored.Status
	d.declared, err = actors.DeclaredOutputs(stored.Spec)
	return slices.ContainsFunc(stored.Spec.Steps, func(step *messages.Step) bool { return len(step.Outputs) > 0 }), err
}

func (d *Delivery) close() {
	if d.to != nil {
		d.to.close()
	}
}

func (d *Delivery) fail(name string, err error) {
	d.failures++
	if d.firstFailure == nil {
		d.firstFailure = fmt.Errorf("the output %s was not written: %w", name, err)
	}
}

func (d *Delivery) outcome() error {
	if d.failures > 1 {
		return fmt.Errorf("%w; nor were %d more", d.firstFailure, d.failures-1)
	}
	return d.firstFailure
}

// deliver gives an error only if there is no use in going on.
func (d *Delivery) deliver(ctx context.Context, jobs []*messages.Job) error {
	var wanted []*parcel
	for _, job := range latestOf(jobs) {
		if job.State != messages.State_STATE_SUCCEEDED && job.State != messages.State_STATE_FAILED {
			continue
		}
		cwd, outputs := d.declared(job)
		parcels, err := parcelsOf(job, cwd, outputs)
		if err != nil {
			d.fail(fmt.Sprintf("of job %d of step %q", job.Index, job.Step), err)
		}
		for _, p := range parcels {
			if err := d.open(); err != nil {
				return err
			}
			if isWanted, err := d.consider(ctx, p); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				d.fail(p.name, err)
			} else if isWanted {
				wanted = append(wanted, p)
			}
		}
	}
	for len(wanted) > 0 {
		size := sizeOfGroup(wanted)
		if err := d.deliverGroup(ctx, wanted[:size]); err != nil {
			return err
		}
		wanted = wanted[size:]
	}
	return nil
}

// latestOf leaves out the earlier mentions of a job that was retried.
func latestOf(jobs []*messages.Job) (latest []*messages.Job) {
	type id struct {
		step  string
		index int64
	}
	seen := make(map[id]bool, len(jobs))
	for _, job := range slices.Backward(jobs) {
		if !seen[id{job.Step, job.Index}] {
			seen[id{job.Step, job.Index}] = true
			latest = append(latest, job)
		}
	}
	slices.Reverse(latest)
	return latest
}

func (d *Delivery) open() (err error) {
	if d.to == nil {
		d.to, err = openDestination(d.Disk, d.Folder)
	}
	return err
}

// consider does all that takes no download, and reports whether the output must be written.
func (d *Delivery) consider(ctx context.Context, p *parcel) (bool, error) {
	there, err := d.to.look(ctx, p)
	switch {
	case err != nil:
		return false, err
	case p.job.State == messages.State_STATE_FAILED:
		return false, d.removeEarlier(p, there)
	case d.to.holds(p, there):
		d.Current++
		return false, nil
	}
	d.needed += p.lackingBytes()
	return true, nil
}

// removeEarlier takes away what an earlier success left at the output of a job that has failed, if that is unchanged.
func (d *Delivery) removeEarlier(p *parcel, there occupant) error {
	if there.Found == nil || d.to.whyKeptFrom(p, there) != "" {
		return nil
	}
	// The fetch of an old failure must not cost the outputs of a later run.
	if attempts := p.job.Attempts; !d.isLive && (len(attempts) == 0 || there.Record.ClaimedUnixNano > attempts[len(attempts)-1].EndedUnixNano) {
		return nil
	}
	d.Removed++
	return d.to.remove(there)
}

func sizeOfGroup(parcels []*parcel) int {
	var files, bytes int64
	for i, p := range parcels {
		files += int64(len(p.files))
		bytes += p.lackingBytes()
		if i > 0 && (files > groupFiles || bytes > groupBytes) {
			return i
		}
	}
	return len(parcels)
}

func (d *Delivery) deliverGroup(ctx context.Context, group []*parcel) error {
	in, err := d.to.openStock(ctx)
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", d.to.PathOf(provenance.StateFolder), err)
	}
	defer in.close()
	err = d.download(ctx, in, group)
	if isLost := messages.CodeOf(err) == messages.Refusal_CODE_DATA_LOSS; err != nil && !isLost {
		return err
	}
	isIncomplete := err != nil
	in.expect(group)
	for _, p := range group {
		var err error
		if isIncomplete {
			// A file that the store has lost costs only the outputs that hold it.
			err = d.download(ctx, in, []*parcel{p})
		}
		if err == nil {
			err = d.place(ctx, in, p)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			d.fail(p.name, err)
		}
	}
	return nil
}

func (d *Delivery) download(ctx context.Context, in stock, group []*parcel) error {
	before := d.Downloaded
	var expected int64
	for _, p := range group {
		expected += p.lackingBytes()
	}
	files, err := in.gather(ctx, d.Client, group, func(done int64) {
		d.Downloaded.Bytes = before.Bytes + done
		if d.Progress != nil {
			d.Progress(d.Downloaded.Bytes, max(d.needed, d.Downloaded.Bytes))
		}
	})
	d.Downloaded.Files += files
	// Less than expected comes if outputs share content, or if some of it had come before.
	d.needed -= expected - (d.Downloaded.Bytes - before.Bytes)
	return err
}

func (d *Delivery) place(ctx context.Context, in stock, p *parcel) error {
	ready, err := in.assemble(p)
	if err == nil {
		var notice string
		notice, err = d.to.put(ctx, p, ready, d.workflow)
		if notice != "" && d.Notice != nil {
			d.Notice(notice)
		}
	}
	if err != nil {
		return errors.Join(err, in.clear())
	}
	d.Written++
	return nil
}

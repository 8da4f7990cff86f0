package batch

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/project"
	"github.com/muster/muster/cmd/muster/internal/sshpool"
	"github.com/muster/muster/cmd/muster/internal/target"
	"github.com/muster/muster/messages"
)

// This file gives a private run workers on the hosts of --ssh.

func (b *Batch) remoteHosts() []sshpool.Host {
	return slices.DeleteFunc(slices.Clone(b.Hosts), sshpool.Host.IsThisMachine)
}

// worksHere reports whether this machine runs jobs. As in GNU parallel, it does beside other hosts only if it is named too.
func (b *Batch) worksHere() bool {
	return len(b.Hosts) == 0 || slices.ContainsFunc(b.Hosts, sshpool.Host.IsThisMachine)
}

// workerOn configures the worker of a host that has these cores. So -j counts for each host.
func (b *Batch) workerOn(host sshpool.Host, cores int, steps []*messages.Step) cluster.WorkerConfig {
	if host.Cores > 0 {
		cores = host.Cores
	}
	worker := workerFor(steps, b.Jobs.OnMachine(cores), cores)
	worker.CPUs = max(worker.CPUs, float64(host.Cores))
	return worker
}

// ownWorker configures the worker of the private node.
func (b *Batch) ownWorker(steps []*messages.Step) cluster.WorkerConfig {
	var host sshpool.Host
	if i := slices.IndexFunc(b.Hosts, sshpool.Host.IsThisMachine); i >= 0 {
		host = b.Hosts[i]
	}
	worker := b.workerOn(host, runtime.NumCPU(), steps)
	if len(b.remoteHosts()) > 0 {
		// The members of a gang on other hosts could not reach the default, which is loopback.
		worker.Address = target.Host()
	}
	return worker
}

// startHosts returns once work can begin. Unless it fails, b.pool must be stopped.
func (b *Batch) startHosts(ctx context.Context, node sshpool.Private, steps []*messages.Step, logger hclog.Logger) (err error) {
	config := sshpool.Config{Hosts: b.remoteHosts(), Servers: node, Console: b.Console, Prompts: b.Console.Interactive}
	config.Flags = func(host sshpool.Host, cores int) []string {
		worker := b.workerOn(host, cores, steps)
		flags := []string{"--name=" + host.Name, "--log-level=" + logger.GetLevel().String()}
		if worker.Slots > 0 {
			flags = append(flags, fmt.Sprint("--slots=", worker.Slots))
		}
		if worker.CPUs > 0 {
			flags = append(flags, fmt.Sprintf("--cpus=%.3f", worker.CPUs))
		}
		return flags
	}
	switch workflow := b.Submission.Workflow; {
	case workflow.Stage:
	case b.Submission.HasOutputs():
		config.Folder = workflow.Project
		config.Shared = filepath.Join(workflow.Project, project.Folder)
		if err := project.Prepare(config.Shared); err != nil {
			return err
		}
	case len(workflow.Steps) > 0:
		config.Folder = commonFolder(workflow.Steps)
	}
	if b.pool, err = sshpool.Start(config); err != nil {
		return err
	}
	if err := b.pool.AwaitFirst(ctx, b.worksHere()); err != nil {
		b.pool.Stop()
		return err
	}
	return nil
}

// commonFolder is the working directory of all the steps, or empty if they differ, since one may then make another's.
func commonFolder(steps []*messages.Step) string {
	folder := steps[0].Cwd
	if slices.ContainsFunc(steps, func(step *messages.Step) bool { return step.Cwd != folder }) {
		return ""
	}
	return folder
}

// mayGainWorkers reports whether a host that has yet to join could bring what the others lack.
func (b *Batch) mayGainWorkers() bool { return b.pool != nil && !b.pool.IsWhole() }

// hostsExhausted closes when the run has no worker left, and will get none.
func (b *Batch) hostsExhausted() <-chan struct{} {
	if b.worksHere() {
		return nil
	}
	return b.pool.Exhausted()
}

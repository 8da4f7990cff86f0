// Package jobio looks after the inputs and outputs of a command, on the machine that runs it. It decides whether a job can be
// reused, clears the way for one that must run, and records what it made. For a staged job it lists and hashes the outputs.
package jobio

import (
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/provenance"
)

// Keeper looks after the files of any number of jobs and projects at once.
type Keeper struct {
	disk   filesys.Disk
	hashes provenance.Hashes
}

// New makes a keeper of the files on a disk.
func New(disk filesys.Disk) *Keeper { return &Keeper{disk: disk} }

func (k *Keeper) project(folder string) (provenance.Project, error) {
	return provenance.Open(k.disk, &k.hashes, folder)
}

package files

import (
	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/messages/wire"
)

type (
	// Disk is a file system, real or simulated.
	Disk = filesys.Disk
	// Keeper looks after the inputs and outputs of the commands on one disk.
	Keeper = jobio.Keeper
	// Job is the files of an attempt that runs in its project's folder.
	Job = jobio.Job
	// Staged is the files of an attempt that runs in a folder of its own.
	Staged = jobio.Staged
)

// New makes a keeper of the files on a disk.
func New(disk Disk) *Keeper { return jobio.New(disk) }

// Failure gives the result of a job whose files gave an error before its command started.
func Failure(err error) *wire.Result { return jobio.Failure(err) }

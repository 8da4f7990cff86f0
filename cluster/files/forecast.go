package files

import (
	"iter"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/cluster/internal/provenance"
)

type (
	// Pending is what earlier jobs have yet to make for a job.
	Pending = jobio.Pending
	// Forecast is what would become of a job whose turn has not come.
	Forecast = jobio.Forecast
)

// NewReadOnly makes a keeper that looks at this machine's files, and writes nothing.
func NewReadOnly() *Keeper { return jobio.New(filesys.ReadOnly) }

// Locate gives the clean and absolute path of what a process in a folder of this machine opens by a name.
func Locate(folder, name string) string { return filesys.Locate(filesys.Local, folder, name) }

// Strays lists the outputs that earlier runs of a workflow made in a project, that are still there, and that are not among
// the current ones.
func Strays(project, workflow string, current iter.Seq[string]) ([]string, error) {
	p, err := provenance.Open(filesys.ReadOnly, nil, project)
	if err != nil {
		return nil, err
	}
	return p.Strays(workflow, current)
}

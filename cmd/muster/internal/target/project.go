package target

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/cmd/muster/internal/project"
)

// findOrProject also finds the latest private run of a project: for a --dir that names its .muster, and in the current
// directory when nothing else names a cluster.
func (f *Flags) findOrProject() (*Target, error) {
	found, err := f.findNamed()
	folder := project.Folder
	switch {
	case errors.Is(err, ErrNoDefaultDir):
	case err != nil, found.Dir == "":
		return found, err
	case f.Dir != "" || os.Getenv(DirVariable) != "":
		folder = found.Dir
	}
	dir, exists := project.StateIn(folder)
	if !exists || found != nil && found.outranksProject(folder) {
		return found, err
	}
	inProject, err := inDirectory(dir, nil)
	inProject.isProject = true
	return inProject, err
}

// outranksProject reports whether the directory is what the user means, though the folder holds a project's run.
func (t *Target) outranksProject(folder string) bool {
	if t.Dir != folder && t.token == "" {
		return false
	}
	archive, err := cluster.Inspect(t.Dir)
	if err == nil {
		_ = archive.Close()
		// A lone node that has stopped is no cluster, to `muster run` either.
		return t.Dir == folder || namesSeveralServers(t.token)
	}
	return t.token != "" || !errors.Is(err, cluster.ErrNoState)
}

// OfProject gives the flags with which later commands find the private run of the project at root.
func OfProject(root string) *Flags {
	flags := &Flags{Dir: filepath.Join(root, project.Folder)}
	if cwd, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(cwd, flags.Dir); err == nil && filepath.IsLocal(relative) {
			flags.Dir = relative
		}
	}
	if found, err := (&Flags{}).findOrProject(); err == nil && found.isProject && filepath.Dir(found.Dir) == flags.Dir {
		return &Flags{}
	}
	return flags
}

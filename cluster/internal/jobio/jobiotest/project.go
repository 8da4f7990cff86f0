// Package jobiotest is a project on the real disk, for the tests of all that reads and writes one.
package jobiotest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster/internal/filesys"
	"github.com/muster/muster/cluster/internal/jobio"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// Spy is the real disk, with a clock that can be set ahead. It notes which files are read.
type Spy struct {
	filesys.Disk
	Ahead time.Duration
	Read  []string
	// Cached answers for these paths until they are opened, as an NFS client's cache of attributes does.
	Cached map[string]fs.FileInfo
}

func (s *Spy) Now() time.Time { return time.Now().Add(s.Ahead) }

func (s *Spy) Open(path string) (fs.File, error) {
	delete(s.Cached, path)
	file, err := s.Disk.Open(path)
	if err != nil {
		return nil, err
	}
	return &spiedFile{file, sync.OnceFunc(func() { s.Read = append(s.Read, filepath.Base(path)) })}, nil
}

func (s *Spy) Lstat(path string) (fs.FileInfo, error) {
	if info, is := s.Cached[path]; is {
		return info, nil
	}
	return s.Disk.Lstat(path)
}

type spiedFile struct {
	fs.File
	onRead func()
}

func (f *spiedFile) Read(buffer []byte) (int, error) {
	f.onRead()
	return f.File.Read(buffer)
}

// Project is a folder with one job in it, which makes out/a from in.
type Project struct {
	*testing.T
	Dir  string
	Disk *Spy
	Job  *wire.Assignment
}

// NewProject makes a project in a temporary folder.
func NewProject(t *testing.T) *Project {
	p := &Project{T: t, Dir: filepath.Join(t.TempDir(), "project"), Disk: &Spy{Disk: filesys.Local}}
	p.Job = &wire.Assignment{Step: "make", Args: []string{"sh", "-c", "./tool in > out/a"}, Files: &wire.Files{Workflow: "w", Outputs: []string{"out/a"}}}
	p.Write("in", "one")
	p.Write("tool", "v1")
	return p
}

// Path gives the absolute path of a name in the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

// Write makes a file, and the folders above it.
func (p *Project) Write(name, content string) {
	require.NoError(p, os.MkdirAll(filepath.Dir(p.Path(name)), 0o777))
	require.NoError(p, os.WriteFile(p.Path(name), []byte(content), 0o666))
}

// Read gives the content of a file.
func (p *Project) Read(name string) string {
	data, err := os.ReadFile(p.Path(name))
	require.NoError(p, err)
	return string(data)
}

// Examine looks at the job as a new worker would.
func (p *Project) Examine() (*jobio.Job, error) {
	p.Job.Attempt++
	a := &wire.Assignment{
		Attempt: p.Job.Attempt, Number: p.Job.Number, Step: p.Job.Step, Args: p.Job.Args, Env: p.Job.Env, Input: p.Job.Input,
		Capture: p.Job.Capture, Params: p.Job.Params, Files: p.Job.Files, Cwd: p.Dir,
	}
	return jobio.New(p.Disk).Examine(p.Context(), a)
}

// Why says why the job must run.
func (p *Project) Why() string {
	job, err := p.Examine()
	require.NoError(p, err)
	return job.Why()
}

// Begin starts an attempt.
func (p *Project) Begin() *jobio.Job {
	job, err := p.Examine()
	require.NoError(p, err)
	_, err = job.Begin(p.Context())
	require.NoError(p, err)
	return job
}

// Finish ends an attempt.
func (p *Project) Finish(job *jobio.Job, outcome messages.Outcome) *wire.Result {
	result := &wire.Result{Outcome: outcome, Value: []byte("printed")}
	job.Finish(p.Context(), result, job.Verify(p.Context()))
	return result
}

// Run makes an attempt that succeeds.
func (p *Project) Run() *wire.Result {
	job := p.Begin()
	for _, name := range p.Job.Files.Outputs {
		if strings.HasSuffix(name, "/") {
			name += "part"
		}
		p.Write(name, "made")
	}
	result := p.Finish(job, messages.Outcome_OUTCOME_SUCCEEDED)
	require.Equal(p, messages.Outcome_OUTCOME_SUCCEEDED, result.Outcome, result.Error)
	return result
}

// Outputs declares outputs that have no names.
func Outputs(paths ...string) (declared []*messages.Output) {
	for _, path := range paths {
		declared = append(declared, &messages.Output{Path: path})
	}
	return declared
}

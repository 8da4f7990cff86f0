package testkit

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// This file is the files of simulated resident programs. Unlike a real one's, the folder is emptied after each job.

// programFiles is what a program remembers of the files of its jobs.
type programFiles struct {
	// listings holds the leader's answers for the steps whose jobs have common files, by the names of those.
	listings map[string]*wire.OpenJobResponse
	// sources holds the content of each input that it has had, by its path.
	sources map[string]string
}

func (e *execution) folderName() string {
	if len(e.Program) > 0 {
		return fmt.Sprint(scratchFolder, "/", e.executor.worker.info.Instance, "-", e.ProgramNumber)
	}
	return fmt.Sprint(scratchFolder, "/", e.Attempt)
}

// knownListing gives nil if the leader must be asked for the job's inputs.
func (e *execution) knownListing() *wire.OpenJobResponse {
	if p := e.executor.programs[e.ProgramNumber]; p != nil {
		return p.listings[string(e.CommonFiles)]
	}
	return nil
}

// contents yields the job's inputs, each with a text that stands for its content.
func (e *execution) contents() iter.Seq2[string, string] {
	if e.job != nil {
		return e.job.Contents()
	}
	contents := map[string]string{}
	if e.staged != nil {
		for _, file := range e.staged.opened.Inputs {
			contents[file.Path] = string(file.Hash)
		}
	}
	return maps.All(contents)
}

// isOutdatedFor reports whether a job has other content at the path of a file that the program may have read.
func (p *programFiles) isOutdatedFor(e *execution) bool {
	for path, content := range e.contents() {
		if earlier, known := p.sources[path]; known && earlier != content {
			return true
		}
	}
	return false
}

func (p *programFiles) noteFilesOf(e *execution) {
	if e.Files == nil {
		return
	}
	if p.sources == nil {
		p.sources = map[string]string{}
		p.listings = map[string]*wire.OpenJobResponse{}
	}
	maps.Insert(p.sources, e.contents())
	if len(e.CommonFiles) > 0 {
		p.listings[string(e.CommonFiles)] = e.staged.opened
	}
}

// storeLargeAnswer adds an answer that is over the limit for a value to the outputs of a success.
func (e *execution) storeLargeAnswer(result *wire.Result, made []outgoing) []outgoing {
	answer := e.staged.largeAnswer
	if answer == nil {
		return made
	}
	result.Outputs = append(result.Outputs, &messages.StagedFile{Path: wire.LargeResult, Hash: answer.hash[:], Size: int64(len(answer.content))})
	slices.SortFunc(result.Outputs, wire.ByPath)
	return append(made, *answer)
}

// checkCommonFiles checks that the leader gives the same inputs to all the jobs that it says have the same.
func (c *promises) checkCommonFiles(e *execution, inputs []*messages.StagedFile) {
	if len(e.CommonFiles) == 0 {
		return
	}
	earlier, known := c.commonFiles[string(e.CommonFiles)]
	if known && !slices.EqualFunc(earlier, inputs, func(a, b *messages.StagedFile) bool { return proto.Equal(a, b) }) {
		c.broken("job %d of step %q is given other inputs than a job that is said to have the same", e.Index, e.Step)
	}
	if c.commonFiles == nil {
		c.commonFiles = map[string][]*messages.StagedFile{}
	}
	c.commonFiles[string(e.CommonFiles)] = inputs
}

package assignment

import (
	"crypto/sha256"
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/progress"
	"github.com/muster/muster/messages/wire"
)

// programSize is how many bytes of a digest name a program.
const programSize = 16

// programOf names the programs that may be handed a resident job. It covers all that a process is started with, so the
// assignment must have its command and its environment.
func programOf(attempt *progress.Attempt, a *wire.Assignment) []byte {
	group := attempt.Step.Spec.ResidentGroup
	numbers := []int64{a.Resources.GetMilliCpus(), a.Resources.GetMemory(), a.Resources.GetMilliGpus(), a.MemoryLimit, int64(protowire.EncodeBool(a.Stage))}
	names := []string{plan.UserOf(attempt.Submitter), a.Cwd, group}
	if group == "" {
		// A retry often follows an edit of the script, so a revival gets new programs. An id is used again after a restore,
		// but not with the same time.
		numbers = append(numbers, a.Workflow, attempt.SubmittedAt.AsTime().UnixNano(), int64(attempt.Revival))
		names = append(names, a.Step)
	}
	covered := make([]byte, 0, 1024)
	for _, texts := range [][]string{names, a.Args, a.Env, a.ExpandedEnv, a.Resources.GetGpuIds()} {
		covered = binary.AppendUvarint(covered, uint64(len(texts)))
		for _, text := range texts {
			covered = protowire.AppendString(covered, text)
		}
	}
	for _, number := range numbers {
		covered = binary.AppendVarint(covered, number)
	}
	digest := sha256.Sum256(covered)
	return digest[:programSize]
}

// commonFilesOf names the inputs that all the jobs of a step share, and is nil if a job may have files of its own. A retry may
// change what the steps before have made, and a candidate has a command of its own.
func commonFilesOf(attempt *progress.Attempt) (name []byte) {
	if !attempt.Step.HasCommonFiles() {
		return nil
	}
	submitted := attempt.SubmittedAt.AsTime().UnixNano()
	for _, number := range []int64{attempt.Workflow, submitted, int64(attempt.Step.Number), int64(attempt.Revival), int64(attempt.Candidate)} {
		name = binary.AppendVarint(name, number)
	}
	return name
}

func hasOwnFiles(step *plan.Step) bool { return step.Files != nil && !step.HasCommonFiles() }

// addResidentFollower adds a resident job's input, and its own files if it has any, to the followers of a run. It gives their size.
func addResidentFollower(followers *wire.AssignmentFollowers, attempt *progress.Attempt, item []string, files *Files) (size int, err error) {
	input, err := attempt.Step.ResidentInput(item)
	if err != nil {
		return 0, err
	}
	if hasOwnFiles(attempt.Step) {
		command, err := commandOf(attempt, item, files)
		if err != nil {
			return 0, err
		}
		command.Args = nil
		followers.Commands = append(followers.Commands, command)
		size = totalLength(command.Params) + jobfiles.Size(command.Files)
	}
	followers.Inputs = append(followers.Inputs, input)
	return size + len(input), nil
}

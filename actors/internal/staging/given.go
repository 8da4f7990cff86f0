package staging

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/steering"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

type digest = [sha256.Size]byte

// digestOf gives different digests for different lists, wherever their texts begin and end.
func digestOf(texts ...string) digest {
	var encoded []byte
	for _, text := range texts {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(text))), text...)
	}
	return sha256.Sum256(encoded)
}

func contentOf(file *messages.StagedFile) digest {
	return digestOf(string(file.GetHash()), file.GetLink(), strconv.FormatBool(file.GetExecutable()))
}

// These are the aspects of what a job is given, in the order in which a difference is looked for. Summaries are stored, so
// a new aspect goes at the end.
const (
	ofCommand = iota
	ofDirectory
	ofEnv
	ofStdin
	ofInputs
	ofCandidate
	ofPlatform
	ofCapture
	aspects
)

var differences = [aspects]string{
	ofCommand:   "its command changed",
	ofDirectory: "its working directory changed",
	ofEnv:       "its env changed",
	ofStdin:     "its standard input changed",
	ofInputs:    "its inputs changed",
	ofCandidate: "its candidate or its where changed",
	ofPlatform:  "it last ran on another platform",
	ofCapture:   "whether its result is wanted changed",
}

// given is all that decides what a job makes.
type given struct {
	aspects [aspects]digest
	outputs digest
	// inputs holds those at absolute paths too.
	inputs listing
	// isResident says that the aspect of standard input stands for what its program is handed.
	isResident bool
}

func (o *openJob) given(request *wire.OpenJobRequest) (g *given, err error) {
	g = &given{inputs: slices.Concat(o.inputs, Sorted(request.AbsoluteInputs)), isResident: o.step.IsResident()}
	var outputs []string
	for _, output := range o.files.Outputs {
		outputs = append(outputs, fmt.Sprint(jobfiles.Locate(o.step, output), "\x00", wire.IsFolder(output)))
	}
	slices.Sort(outputs)
	g.outputs = digestOf(outputs...)

	command := slices.Clone(o.args)
	for _, list := range o.files.Lists {
		listed := digestOf(o.files.MadeInputs[list.First:][:list.Count]...)
		command = append(command, "\x00"+list.Marker, string(listed[:]))
	}
	all := sha256.New()
	for _, file := range g.inputs {
		name, content := digestOf(file.GetPath()), contentOf(file)
		all.Write(name[:])
		all.Write(content[:])
	}
	ranAs, err := o.stepAsGiven()
	if err != nil {
		return g, err
	}
	g.aspects = [aspects]digest{
		ofCommand:   digestOf(command...),
		ofDirectory: digestOf(path.Clean(o.step.Spec.Cwd)),
		ofEnv:       digestOf(slices.Concat(ranAs.Env, []string{""}, ranAs.ExpandedEnv)...),
		ofInputs:    digest(all.Sum(nil)),
		ofCandidate: digestOf(fmt.Sprintf("%d %q", o.candidate, ranAs.Candidates[o.candidate].Need.Where)),
		ofPlatform:  digestOf(request.Platform),
		ofCapture:   digestOf(strconv.FormatBool(o.step.Read)),
	}
	if g.isResident {
		// Its result is its answer, and not what it prints.
		g.aspects[ofCapture] = digestOf("resident")
	}
	g.aspects[ofStdin], err = o.stdin()
	return g, err
}

// stepAsGiven gives the attempt's step with the variables and needs that the attempt has, whatever was changed before or since.
func (a *attempt) stepAsGiven() (*plan.Step, error) {
	applied, revised, err := steering.Applied(a.view, a.workflow.id, a.id)
	if err != nil || !revised {
		return a.step, err
	}
	p, err := remember(a.workflow, revisedKey{applied}, func() (*plan.Plan, int, error) {
		history, err := steering.Load(a.view, a.workflow.id)
		if err != nil {
			return nil, 0, err
		}
		p, err := history.PlanAfter(applied)
		return p, a.planBytes(), err
	})
	if err != nil {
		return nil, err
	}
	return p.Steps[a.step.Number], nil
}

// stdin also stands for the item of a resident job, which is all that sets it apart from the others of its step.
func (o *openJob) stdin() (digest, error) {
	if len(o.step.Gather) == 0 && o.step.IsResident() {
		input, err := o.step.ResidentInput(o.job.Item)
		return sha256.Sum256(input), err
	}
	if len(o.step.Gather) == 0 {
		return digest{}, nil
	}
	record, err := o.recordOf(o.step)
	if err != nil {
		return digest{}, err
	}
	return share(o.workflow, stdinKey{o.step.Number, record.GetRound()}, func() (digest, int, error) {
		input, err := records.Gathered(o.view, o.workflow.id, o.step)
		return sha256.Sum256(input), 0, err
	})
}

func (g *given) digest() digest {
	texts := []string{string(g.outputs[:])}
	for _, aspect := range g.aspects {
		texts = append(texts, string(aspect[:]))
	}
	return digestOf(texts...)
}

// A summary is a mark for each aspect, the number of inputs, and marks for the path and content of each of the first inputs.
// It only words why a job runs, so a few bytes of each digest are enough.
const (
	markBytes     = 4
	summaryHeader = aspects*markBytes + 4
	markedInputs  = 512
	maxSummary    = summaryHeader + markedInputs*2*markBytes
)

type mark [markBytes]byte

func markOf(d digest) mark { return mark(d[:markBytes]) }

func (g *given) summary() (summary []byte) {
	for _, aspect := range g.aspects {
		summary = append(summary, aspect[:markBytes]...)
	}
	summary = binary.BigEndian.AppendUint32(summary, uint32(len(g.inputs)))
	for _, file := range g.inputs[:min(len(g.inputs), markedInputs)] {
		name, content := markOf(digestOf(file.GetPath())), markOf(contentOf(file))
		summary = append(append(summary, name[:]...), content[:]...)
	}
	return summary
}

// difference says why a job runs, given the summary of the last success with the same outputs, of which one is named.
func (g *given) difference(before []byte, output string) string {
	if len(before) < summaryHeader {
		return output + " has not been made here by a staged job"
	}
	for aspect, now := range g.aspects {
		if bytes.Equal(before[aspect*markBytes:][:markBytes], now[:markBytes]) {
			continue
		}
		if aspect == ofInputs {
			return g.differenceInInputs(before)
		}
		if aspect == ofStdin && g.isResident {
			return "its item changed"
		}
		// A command that lists the files of another step changes with no edit.
		if aspect == ofCommand && inputsIn(before) != len(g.inputs) {
			return differences[aspect] + ", and " + g.differenceInInputs(before)
		}
		return differences[aspect]
	}
	return "its last result is not stored"
}

func inputsIn(summary []byte) int { return int(binary.BigEndian.Uint32(summary[aspects*markBytes:])) }

func (g *given) differenceInInputs(before []byte) string {
	earlier := map[mark]mark{}
	for marks := before[summaryHeader:]; len(marks) >= 2*markBytes; marks = marks[2*markBytes:] {
		earlier[mark(marks)] = mark(marks[markBytes:])
	}
	count := inputsIn(before)
	for _, file := range g.inputs {
		content, known := earlier[markOf(digestOf(file.GetPath()))]
		switch {
		case known && content != markOf(contentOf(file)):
			return file.GetPath() + " changed"
		case !known && count <= markedInputs:
			return file.GetPath() + " is a new input"
		}
	}
	if count > len(g.inputs) {
		return "it has fewer inputs"
	}
	return differences[ofInputs]
}

package staging

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/actors/internal/jobfiles"
	"github.com/muster/muster/actors/internal/plan"
	"github.com/muster/muster/actors/internal/records"
	"github.com/muster/muster/actors/internal/words"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// openJob is a job with all that it is given.
type openJob struct {
	*attempt
	job      *jobfiles.Job
	files    *wire.Files
	args     []string
	mentions *words.Mentions
	declared declared
	inputs   listing
}

// open works out what the attempt's job is given. The error is a failure if the job cannot start.
func (a *attempt) open() (o *openJob, err error) {
	o = &openJob{attempt: a}
	if o.job, err = a.job(a.step, a.index); err != nil {
		return nil, err
	}
	if o.files, err = jobfiles.NewBuilder(jobfiles.Committed{View: a.view, Workflow: a.workflow.id}).Files(o.job); err != nil {
		return nil, failure{err}
	}
	if o.args, err = o.job.Command(a.candidate); err != nil {
		return nil, failure{err}
	}
	if o.declared, err = a.declared(o.isRelated); err != nil {
		return nil, err
	}
	o.mentions = words.In(o.args)
	if named := o.step.NamedByItem(o.job.Item); len(named) > 0 {
		o.mentions = &words.Mentions{Read: slices.Concat(o.mentions.Read, named), Written: o.mentions.Written, Unparsed: o.mentions.Unparsed}
	}
	c := &collector{openJob: o, found: map[string]*messages.StagedFile{}, made: map[jobID]listing{}, named: map[int32]map[jobID]bool{}}
	o.inputs, err = c.collect()
	return o, err
}

// isRelated reports whether a step with each.from is sure to have had its turn. Only the outputs of such steps bear on what
// the job is given, so that this is the same whenever it is worked out.
func (o *openJob) isRelated(origin *plan.Step) bool {
	return origin == o.step || o.waitingFor(o.step, origin) != notAtAll
}

// checkUnrelated fails a job with a declared input that another branch of the workflow has turned out to make. The file of
// that name in the snapshot is then left from an earlier run.
func (o *openJob) checkUnrelated() error {
	if len(o.lateOrigins) == 0 || len(o.files.Inputs) == 0 {
		return nil
	}
	all, err := o.workflow.declared(func(origin *plan.Step) bool { return !o.isRelated(origin) })
	c := &collector{openJob: o, err: err}
	for _, name := range o.files.Inputs {
		if output, found := all.holding(jobfiles.Locate(o.step, name)); found && !c.waitsFor(output.job) {
			c.failForMade(name, output.job)
		}
	}
	return c.err
}

// collector finds the inputs of one job.
type collector struct {
	*openJob
	found map[string]*messages.StagedFile
	// links holds the links that have been found, and whose targets have not been looked for.
	links []*messages.StagedFile
	// made remembers the outputs of the jobs that have been read.
	made map[jobID]listing
	// named holds, by step, the jobs of which a file has been asked for.
	named map[int32]map[jobID]bool
	// err is the first error. It ends the search soon, and spares each method from returning one.
	err error
}

func (c *collector) fail(format string, args ...any) {
	c.note(failure{fmt.Errorf(format, args...)})
}

func (c *collector) note(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *collector) collect() (listing, error) {
	for _, name := range slices.Concat(c.files.MadeInputs, c.files.Inputs) {
		if !plan.IsAbsolute(name) && c.err == nil {
			c.addInput(name)
		}
	}
	for _, typed := range c.files.Patterns {
		if !plan.IsAbsolute(typed) && c.err == nil && c.addMatches(newPattern(c.step, typed)) == 0 {
			c.fail("nothing matches its input %s%s", typed, c.adviceForMissing())
		}
	}
	c.addMentioned()
	for _, edge := range c.step.Parents {
		if !edge.ByItem && len(edge.Step.Outputs()) > 0 && c.err == nil {
			c.addParent(edge.Step)
		}
	}
	c.addFoundByWords()
	c.addTargets()
	if c.err != nil {
		return nil, c.err
	}
	return slices.SortedFunc(maps.Values(c.found), wire.ByPath), nil
}

func (c *collector) add(files ...*messages.StagedFile) int {
	for _, file := range files {
		if len(c.found) >= messages.MaxStagedFiles && c.found[file.Path] == nil {
			c.fail("it has more than the limit of %d inputs; pack them into archives, or name only those that it reads", messages.MaxStagedFiles)
			break
		}
		if file.Link != "" && c.found[file.Path] == nil {
			c.links = append(c.links, file)
		}
		c.found[file.Path] = file
	}
	return len(files)
}

// waitsFor reports whether another job is sure to have ended before this one starts.
func (c *collector) waitsFor(maker jobID) bool {
	switch c.waitingFor(c.step, c.plan.Steps[maker.step]) {
	case forAll:
		return true
	case forItsItems:
		// A step that follows one with outputs has as many items for each job.
		return int64(maker.index) == c.index
	}
	return false
}

// madeBy gives the outputs of a job, if it has succeeded and this one waits for it.
func (c *collector) madeBy(maker jobID) listing {
	files, known := c.made[maker]
	if known || !c.waitsFor(maker) {
		return files
	}
	record, err := c.recordOf(c.plan.Steps[maker.step])
	c.note(err)
	if outputs := records.OutputsOf(c.view, c.workflow.id, records.JobID{Step: int(maker.step), Index: int64(maker.index)}); outputs.Holds(record) {
		files, err = c.decode(outputs)
		files = withoutAnswer(c.plan.Steps[maker.step], files)
		c.note(err)
	}
	c.made[maker] = files
	return files
}

// addMade adds files that were asked for among the outputs of a job, and counts them.
func (c *collector) addMade(maker jobID, files ...*messages.StagedFile) int {
	if len(files) > 0 {
		c.name(maker)
	}
	return c.add(files...)
}

func (c *collector) name(maker jobID) {
	if c.named[maker.step] == nil {
		c.named[maker.step] = map[jobID]bool{}
	}
	c.named[maker.step][maker] = true
}

// addFromOutput adds what is at a path that an output is or holds, and counts it.
func (c *collector) addFromOutput(output declaration, located string) int {
	made := c.madeBy(output.job)
	if link := made.above(located); link.GetLink() != "" {
		return c.addMade(output.job, link)
	}
	return c.addMade(output.job, made.at(located)...)
}

// addSent adds files of the snapshot, except those whose paths belong to jobs, and counts them.
func (c *collector) addSent(files ...*messages.StagedFile) (count int) {
	for _, file := range files {
		if !c.declared.displaces(file.Path) {
			count += c.add(file)
		}
	}
	return count
}

// addPath adds the file at a path, or all that is in the folder there, and counts it.
func (c *collector) addPath(located string) int {
	if output, found := c.declared.holding(located); found {
		return c.addFromOutput(output, located)
	}
	count := c.addSent(c.snapshot.at(located)...)
	for _, d := range c.declared {
		for _, output := range d.withPrefix(asFolder(located)) {
			count += c.addMade(output.job, c.madeBy(output.job).at(output.located())...)
		}
	}
	return count
}

// addInput adds an input that must be there. Its name is as the job spells it.
func (c *collector) addInput(name string) {
	located := jobfiles.Locate(c.step, name)
	count := c.addPath(located)
	output, isMade := c.declared.holding(located)
	switch file := c.found[located]; {
	case wire.IsFolder(name) && file != nil && file.Link == "":
		c.fail("its input %s is not a folder; leave out the slash at its end", name)
	case count > 0 || located == ".":
	case isMade:
		c.failForMade(name, output.job)
	case c.declared.anyWithin(located):
		// The folder holds only the outputs of jobs that this one does not wait for, such as its own.
		c.add(&messages.StagedFile{Path: asFolder(located)})
	default:
		c.fail("its input %s is missing%s", name, c.adviceForMissing())
	}
}

func (c *collector) failForMade(name string, id jobID) {
	maker, err := c.workflow.job(c.plan.Steps[id.step], int64(id.index))
	c.note(err)
	switch {
	case maker.Step == c.step:
		c.fail("its input %s is an output of %s, and the jobs of a step do not wait for each other; make it in an earlier step", name, maker)
	case !c.waitsFor(id):
		c.fail("its input %s is an output of %s, which it does not wait for; name step %q in after", name, maker, maker.Step.Name)
	case len(c.madeBy(id)) == 0:
		c.fail("its input %s is missing, because %s did not succeed", name, maker)
	default:
		c.fail("its input %s is missing from what %s made", name, maker)
	}
}

// LateAdvice follows the statement that a job behind from lacks a file.
const LateAdvice = "; its items were not known at the submit, so the file must lie in an input that is declared without placeholders, such as its folder"

func (c *collector) adviceForMissing() string {
	if !c.step.HasLateItems() {
		return " among the files that were sent with the workflow"
	}
	return LateAdvice
}

// addMatches adds what a pattern finds, and counts it.
func (c *collector) addMatches(p pattern) int {
	count := c.addSent(sift(c.workflow, matchesKey{p}, c.snapshot.withPrefix(p.prefix()), p.findsFile)...)
	for _, output := range c.outputsThatMayMatch(p) {
		count += c.addMatchesIn(output, p)
	}
	return count
}

func (c *collector) outputsThatMayMatch(p pattern) (outputs []declaration) {
	if output, found := c.declared.holding(strings.TrimSuffix(p.base, "/")); found {
		return []declaration{output}
	}
	for _, d := range c.declared {
		outputs = append(outputs, sift(c.workflow, candidatesKey{d.key, p}, d.withPrefix(p.prefix()), p.mayFindIn)...)
	}
	return outputs
}

func (c *collector) addMatchesIn(output declaration, p pattern) int {
	made := c.madeBy(output.job).at(output.located()).withPrefix(p.prefix())
	key := madeMatchesKey{output, c.steps[c.plan.Steps[output.job.step]].GetRedoneIn(), p}
	return c.addMade(output.job, sift(c.workflow, key, made, p.findsFile)...)
}

// addMentioned adds what the command names: a file of the snapshot, or a file or folder that an earlier job made.
func (c *collector) addMentioned() {
	passed := map[string]bool{}
	for _, name := range c.mentions.Written {
		passed[jobfiles.Locate(c.step, name)] = true
	}
	for _, name := range c.mentions.Read {
		located := jobfiles.Locate(c.step, name)
		if plan.IsAbsolute(name) || passed[located] {
			continue
		}
		passed[located] = true
		if output, found := c.declared.holding(located); found {
			c.addFromOutput(output, located)
		} else if file := c.snapshot.file(located); file != nil {
			c.addSent(file)
		} else if c.step.HasLateItems() && c.step.LeavesFolder(name) && slices.Contains(c.job.Item, name) {
			c.note(failure{plan.ErrOutside("item", name)})
		}
	}
}

// addParent adds the outputs of a step that this one waits for as a whole. A job that names some of them gets fewer, or
// else each of a step's jobs would get the files of all the others.
func (c *collector) addParent(parent *plan.Step) {
	if len(c.named[int32(parent.Number)]) == 0 {
		c.addStep(parent)
		return
	}
	c.addMatchesOfWords(func(maker *plan.Step) bool { return maker == parent })
	alsoAfter := slices.Contains(c.step.Gather, parent) || slices.Contains(c.step.Spec.After, parent.Name) || slices.Contains(c.step.Spec.AfterAny, parent.Name)
	if parent == c.step.From && !alsoAfter {
		return
	}
	for maker := range c.named[int32(parent.Number)] {
		c.add(c.madeBy(maker)...)
	}
}

func (c *collector) addStep(parent *plan.Step) {
	record, err := c.recordOf(parent)
	c.note(err)
	c.note(records.EachOutputsOfStep(c.view, c.workflow.id, parent.Number, func(_ int64, outputs records.Outputs) error {
		if !outputs.Holds(record) {
			return nil
		}
		files, err := c.decode(outputs)
		c.note(err)
		c.add(withoutAnswer(parent, files)...)
		return c.err
	}))
}

// addFoundByWords adds the earlier outputs that a word with wildcards would find, or that lie in a folder which a word
// names. A job that reads files in such a way would otherwise go on with too few of them and never know.
func (c *collector) addFoundByWords() {
	if len(c.step.Parents) == 0 {
		return
	}
	c.addMatchesOfWords(func(*plan.Step) bool { return true })
	followed := c.madeForItsItems()
	for _, word := range c.mentions.Read {
		if plan.IsAbsolute(word) || path.Clean(word) == "." {
			continue
		}
		located := jobfiles.Locate(c.step, word)
		for _, made := range followed {
			c.add(made.withPrefix(asFolder(located))...)
			if hasWildcards(word) {
				c.addFinds(newPattern(c.step, word), made)
			}
		}
		if !c.isWhereItemsWrite(located) {
			c.addAwaitedIn(asFolder(located))
		}
	}
}

// madeForItsItems gives the outputs of each job that this one follows, directly or not.
func (c *collector) madeForItsItems() (made []listing) {
	seen := map[*plan.Step]bool{}
	for next := []*plan.Step{c.step}; len(next) > 0; next = next[1:] {
		for _, edge := range next[0].Parents {
			if !edge.ByItem || seen[edge.Step] {
				continue
			}
			seen[edge.Step] = true
			next = append(next, edge.Step)
			if len(edge.Step.Outputs()) > 0 {
				made = append(made, c.madeBy(jobID{int32(edge.Step.Number), int32(c.index)}))
			}
		}
	}
	return made
}

func (c *collector) addFinds(p pattern, among listing) {
	for _, file := range among.withPrefix(p.prefix()) {
		if p.findsFile(file) {
			c.add(file)
		}
	}
}

func (c *collector) addAwaitedIn(folder string) {
	for _, d := range c.declared {
		key := awaitedKey{candidatesKey{d.key, pattern{base: folder}}, c.step.Number}
		for _, output := range sift(c.workflow, key, d.withPrefix(folder), c.isAwaited) {
			c.add(c.madeBy(output.job).at(output.located())...)
		}
	}
}

func hasWildcards(word string) bool {
	isProgram := strings.ContainsAny(word, "{($\n")
	return strings.ContainsAny(word, "*?[") && !isProgram && doublestar.ValidatePattern(word)
}

// isWhereItemsWrite reports whether a folder holds an output of the job, in a step with items. A word like that in
// "cp {} out/" is not meant to give each of them all that is there.
func (c *collector) isWhereItemsWrite(located string) bool {
	isInside := func(output string) bool { return strings.HasPrefix(jobfiles.Locate(c.step, output), asFolder(located)) }
	return c.step.Spec.Each != nil && slices.ContainsFunc(c.files.Outputs, isInside)
}

// isAwaited reports whether an output is from a step that this one waits for as a whole.
func (c *collector) isAwaited(output declaration) bool {
	return c.waitingFor(c.step, c.plan.Steps[output.job.step]) == forAll
}

// addMatchesOfWords adds what the words with wildcards would find among the outputs of some of the awaited steps.
func (c *collector) addMatchesOfWords(isWanted func(maker *plan.Step) bool) {
	for _, word := range c.mentions.Read {
		if !hasWildcards(word) || plan.IsAbsolute(word) {
			continue
		}
		p := newPattern(c.step, word)
		for _, output := range c.awaitedThatMayMatch(p) {
			if isWanted(c.plan.Steps[output.job.step]) {
				c.addMatchesIn(output, p)
			}
		}
	}
}

func (c *collector) awaitedThatMayMatch(p pattern) (outputs []declaration) {
	if output, found := c.declared.holding(strings.TrimSuffix(p.base, "/")); found {
		return []declaration{output}
	}
	mayMatch := func(output declaration) bool { return c.isAwaited(output) && p.mayFindIn(output) }
	for _, d := range c.declared {
		outputs = append(outputs, sift(c.workflow, awaitedKey{candidatesKey{d.key, p}, c.step.Number}, d.withPrefix(p.prefix()), mayMatch)...)
	}
	return outputs
}

// addTargets adds what the links among the inputs lead to, as far as that is in the workflow's folder.
func (c *collector) addTargets() {
	for ; len(c.links) > 0 && c.err == nil; c.links = c.links[1:] {
		link := c.links[0]
		if target := path.Join(path.Dir(link.Path), link.Link); !plan.IsAbsolute(link.Link) && wire.IsStagedPath(target) {
			c.addPath(target)
		}
	}
}

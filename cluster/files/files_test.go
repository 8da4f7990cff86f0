//go:build unix

package files_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/files"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

// spy is the real disk, with a clock that can be set ahead. It notes which files are read.
type spy struct {
	files.Disk
	ahead time.Duration
	read  []string
	// cached answers for these paths until they are opened, as an NFS client's cache of attributes does.
	cached map[string]fs.FileInfo
}

func (s *spy) Now() time.Time { return time.Now().Add(s.ahead) }

func (s *spy) Open(path string) (fs.File, error) {
	delete(s.cached, path)
	file, err := s.Disk.Open(path)
	if err != nil {
		return nil, err
	}
	return &spiedFile{file, sync.OnceFunc(func() { s.read = append(s.read, filepath.Base(path)) })}, nil
}

func (s *spy) Lstat(path string) (fs.FileInfo, error) {
	if info, is := s.cached[path]; is {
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

// project is a folder with one job in it, which makes out/a from in.
type project struct {
	*testing.T
	dir  string
	disk *spy
	job  *wire.Assignment
}

func newProject(t *testing.T) *project {
	p := &project{T: t, dir: filepath.Join(t.TempDir(), "project"), disk: &spy{Disk: files.Local}}
	p.job = &wire.Assignment{Step: "make", Args: []string{"sh", "-c", "./tool in > out/a"}, Files: &wire.Files{Workflow: "w", Outputs: []string{"out/a"}}}
	p.write("in", "one")
	p.write("tool", "v1")
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, content string) {
	require.NoError(p, os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
	require.NoError(p, os.WriteFile(p.path(name), []byte(content), 0o666))
}

func (p *project) read(name string) string {
	data, err := os.ReadFile(p.path(name))
	require.NoError(p, err)
	return string(data)
}

// examine looks at the job as a new worker would.
func (p *project) examine() (*files.Job, error) {
	p.job.Attempt++
	a := &wire.Assignment{
		Attempt: p.job.Attempt, Number: p.job.Number, Step: p.job.Step, Args: p.job.Args, Env: p.job.Env, Input: p.job.Input,
		Capture: p.job.Capture, Params: p.job.Params, Files: p.job.Files, Cwd: p.dir,
	}
	return files.New(p.disk).Examine(p.Context(), a)
}

func (p *project) why() string {
	job, err := p.examine()
	require.NoError(p, err)
	return job.Why()
}

func (p *project) begin() *files.Job {
	job, err := p.examine()
	require.NoError(p, err)
	_, err = job.Begin(p.Context())
	require.NoError(p, err)
	return job
}

func (p *project) finish(job *files.Job, outcome messages.Outcome) *wire.Result {
	result := &wire.Result{Outcome: outcome, Value: []byte("printed")}
	job.Finish(p.Context(), result, job.Verify(p.Context()))
	return result
}

const succeeded = messages.Outcome_OUTCOME_SUCCEEDED

func (p *project) run() *wire.Result {
	job := p.begin()
	for _, name := range p.job.Files.Outputs {
		if strings.HasSuffix(name, "/") {
			name += "part"
		}
		p.write(name, "made")
	}
	result := p.finish(job, succeeded)
	require.Equal(p, succeeded, result.Outcome, result.Error)
	return result
}

func TestWhatMakesAJobRunAgain(t *testing.T) {
	for why, change := range map[string]func(p *project){
		"in changed":                   func(p *project) { p.write("in", "two") },
		"tool changed":                 func(p *project) { p.write("tool", "v2") },
		"in is no longer an input":     func(p *project) { require.NoError(p, os.Remove(p.path("in"))) },
		"lists changed":                func(p *project) { p.write("lists/deep/new", "") },
		"data/b.csv is a new input":    func(p *project) { p.write("data/b.csv", "") },
		"out/a is missing":             func(p *project) { require.NoError(p, os.Remove(p.path("out/a"))) },
		"out/a was changed":            func(p *project) { p.write("out/a", "MADE") },
		"out/a was not made by Muster": func(p *project) { require.NoError(p, os.RemoveAll(p.path(".muster"))) },
		"its command changed":          func(p *project) { p.job.Args = []string{"bash", "-c", p.job.Args[2]} },
		"its command changed, and data/.b is a new input": func(p *project) {
			p.write("data/.b", "")
			p.job.Args = append(p.job.Args, "data/.b")
		},
		"its env changed":                        func(p *project) { p.job.Env = []string{"MODE=slow"} },
		"its standard input changed":             func(p *project) { p.job.Input = []byte("1") },
		"its result is wanted, and was not kept": func(p *project) { p.job.Capture = true },
		`the outputs of step "index" changed`:    func(p *project) { p.job.Files.Upstream[0].Made = []byte("other") },
		`it is no longer after step "index"`:     func(p *project) { p.job.Files.Upstream = nil },
		"asked":                                  func(p *project) { p.job.Files.MustRun = "asked" },
		"": func(p *project) {
			p.write("in", "one")
			p.write("data/.hidden.csv", "")
			p.write("data/notes.txt", "")
			p.job.Env = []string{"MUSTER_INDEX=9", "MODE=fast"}
			p.job.Files.Upstream[0].Step = "renamed"
			require.NoError(p, os.Rename(p.dir, p.dir+"-moved"))
			p.dir += "-moved"
		},
	} {
		p := newProject(t)
		p.write("lists/a", "")
		p.write("data/a.csv", "")
		p.job.Env = []string{"MODE=fast", "MUSTER_INDEX=1"}
		f := p.job.Files
		f.Inputs, f.Patterns, f.EnvNames = []string{"lists/"}, []string{"data/*.csv"}, []string{"MODE"}
		f.Upstream = []*wire.Files_Upstream{{Step: "index", Made: []byte("sum")}}
		require.Equal(t, "out/a is missing", p.run().Why)
		require.Empty(t, p.why())
		change(p)
		require.Equal(t, why, p.why())
	}
}

func TestAReusedJobGivesWhatItsSuccessGave(t *testing.T) {
	p := newProject(t)
	p.job.Capture = true
	ran := p.run()
	job, err := p.examine()
	require.NoError(t, err)
	require.Equal(t, []string{"tool", "in"}, job.Inputs())
	require.Equal(t, []any{ran.Made, "printed"}, []any{job.Reuse().Made, string(job.Reuse().Value)})
	p.write("in", "two")
	require.Equal(t, ran.Made, p.run().Made, "the same bytes again")
}

func TestExaminingWritesNothingInANewProject(t *testing.T) {
	p := newProject(t)
	p.disk.ahead = time.Minute
	p.write("in", strings.Repeat("x", 1<<20))
	p.why()
	require.NoDirExists(t, p.path(".muster"))
}

func TestALargeInputIsReadOnlyWhenItsStampChanges(t *testing.T) {
	p := newProject(t)
	p.disk.ahead = time.Minute
	p.write("in", strings.Repeat("x", 1<<20))
	p.run()
	p.disk.read = nil
	require.Empty(t, p.why())
	require.NotContains(t, p.disk.read, "in")

	before, err := os.Stat(p.path("in"))
	require.NoError(t, err)
	p.write("in.new", strings.Repeat("y", 1<<20))
	require.NoError(t, os.Chtimes(p.path("in.new"), before.ModTime(), before.ModTime()))
	require.NoError(t, os.Rename(p.path("in.new"), p.path("in")))
	require.Equal(t, "in changed", p.why())
}

func TestAnEditOnAnotherMachineIsSeenThroughCachedAttributes(t *testing.T) {
	p := newProject(t)
	p.disk.ahead = time.Minute
	p.write("in", strings.Repeat("x", 1<<20))
	p.run()
	require.Empty(t, p.why())

	before, err := os.Lstat(p.path("in"))
	require.NoError(t, err)
	p.write("in", strings.Repeat("y", 2<<20))
	p.disk.cached = map[string]fs.FileInfo{p.path("in"): before}
	require.Equal(t, "in changed", p.why())
}

func TestAStampFromWithinATickIsNotTrusted(t *testing.T) {
	p := newProject(t)
	p.disk.ahead = -time.Hour
	p.write("in", strings.Repeat("x", 1<<20))
	p.run()
	p.disk.read = nil
	require.Empty(t, p.why())
	require.Contains(t, p.disk.read, "in")
}

func TestAnInputThatChangesDuringTheJobSpoilsItsSuccess(t *testing.T) {
	p := newProject(t)
	job := p.begin()
	p.write("in", "two")
	p.write("out/a", "made of two")
	require.Contains(t, p.finish(job, succeeded).Notices[0], "the input in changed while")
	p.write("in", "one")
	require.Equal(t, "in changed while it last ran", p.why())
}

func TestAnInputThatWasSwappedAndPutBackCostsOneMoreRun(t *testing.T) {
	p := newProject(t)
	runSwapping := func() {
		job := p.begin()
		before := p.changeTime("in")
		// A change within the same tick of the file system's clock does not show.
		for p.changeTime("in") == before {
			require.NoError(t, os.Rename(p.path("in"), p.path("kept")))
			require.NoError(t, os.Rename(p.path("kept"), p.path("in")))
		}
		p.write("out/a", "made")
		require.Empty(t, p.finish(job, succeeded).Notices)
	}
	runSwapping()
	require.Equal(t, "in was touched while it last ran", p.why())
	runSwapping()
	require.Empty(t, p.why())
}

func (p *project) changeTime(name string) int64 {
	var stat unix.Stat_t
	require.NoError(p, unix.Stat(p.path(name), &stat))
	return stat.Ctim.Nano()
}

func TestAJobMayLinkToAnInputOrMakeItExecutable(t *testing.T) {
	p := newProject(t)
	job := p.begin()
	require.NoError(t, os.Chmod(p.path("tool"), 0o755))
	require.NoError(t, os.Link(p.path("in"), p.path("out/a")))
	p.finish(job, succeeded)
	require.Empty(t, p.why())
}

func TestHalfAFileFromAPowerCutIsNoInput(t *testing.T) {
	p := newProject(t)
	claim := p.begin().Claims()[0]
	p.write("out/a", "half")
	p.job.Args, p.job.Files = []string{"cat", "out/a"}, &wire.Files{}
	require.NoError(t, os.Chtimes(claim, time.Time{}, time.Now().Add(-time.Minute)))
	require.Equal(t, "it has no outputs", p.why(), "the claim may be that of a job which runs beside it")
	p.job.Files.SubmittedUnixNano = time.Now().UnixNano()
	_, err := p.examine()
	require.ErrorContains(t, err, "unfinished job")
}

func TestOnlyMustersOwnFilesAreRemoved(t *testing.T) {
	crash := func(p *project, helperLives bool) {
		job := p.begin()
		p.write("out/a", "half")
		when := time.Now().Add(-time.Hour)
		if helperLives {
			when = time.Now().Add(time.Second)
		}
		require.NoError(p, os.Chtimes(job.Claims()[0], when, when))
	}
	for name, c := range map[string]struct {
		arrange func(p *project)
		aside   string
	}{
		"its own success":        {func(p *project) { p.run() }, ""},
		"half a file":            {func(p *project) { crash(p, true) }, ""},
		"a file since the crash": {func(p *project) { crash(p, false) }, "half"},
		"a user's file":          {func(p *project) { p.write("out/a", "mine") }, "mine"},
		"an edited output": {func(p *project) {
			p.run()
			p.write("out/a", "edited")
		}, "edited"},
		"a folder restored since the crash": {func(p *project) {
			p.write("backup/a", "mine")
			crash(p, true)
			require.NoError(p, os.Rename(p.path("out"), p.path("crashed")))
			require.NoError(p, os.Rename(p.path("backup"), p.path("out")))
		}, "mine"},
		"what a crashed job moved there": {func(p *project) {
			crash(p, true)
			require.NoError(p, os.Remove(p.path("tool")))
		}, "half"},
		"a link": {func(p *project) {
			p.write("out/target", "linked")
			require.NoError(p, os.Symlink("target", p.path("out/a")))
		}, "linked"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			c.arrange(p)
			p.write("out/a.aside-1", "earlier")
			p.write("in", "two")
			result := p.run()
			require.Equal(t, "earlier", p.read("out/a.aside-1"))
			if c.aside == "" {
				require.NoFileExists(t, p.path("out/a.aside-2"))
				require.Empty(t, result.Notices)
			} else {
				require.Equal(t, c.aside, p.read("out/a.aside-2"))
				require.Contains(t, result.Notices[0], "moved out/a to out/a.aside-2")
			}
		})
	}
}

func TestAnOutputThatMayBeTheOnlyCopyIsNotRemoved(t *testing.T) {
	move := func(p *project, outcome messages.Outcome) *wire.Result {
		job := p.begin()
		require.NoError(p, os.Rename(p.path("in"), p.path("out/a")))
		return p.finish(job, outcome)
	}

	p := newProject(t)
	require.Contains(t, move(p, messages.Outcome_OUTCOME_FAILED).Notices[0], "it may be all that is left of in")
	require.Equal(t, "one", p.read("out/a.aside-1"))

	p = newProject(t)
	move(p, succeeded)
	_, err := p.examine()
	require.ErrorContains(t, err, "its input in is missing, as it has been since the job made out/a")
	p.job.Args = []string{"another"}
	p.run()
	require.Equal(t, "one", p.read("out/a.aside-1"))

	p = newProject(t)
	move(p, succeeded)
	p.write("in", "one")
	require.Empty(t, p.run().Notices, "the input is back")
}

func TestAFailedAttemptRemovesNothingFromAFolderThatWasReplaced(t *testing.T) {
	p := newProject(t)
	p.write("backup/a", "mine")
	job := p.begin()
	require.NoError(t, os.Rename(p.path("out"), p.path("old")))
	require.NoError(t, os.Symlink("backup", p.path("out")))
	p.finish(job, messages.Outcome_OUTCOME_FAILED)
	require.Equal(t, "mine", p.read("backup/a.aside-1"))
}

func TestAFolderWithAFileOfTheUsersIsMovedAsideWhole(t *testing.T) {
	p := newProject(t)
	p.job.Files.Outputs = []string{"out/"}
	p.job.Files.Inputs = []string{"./"}
	p.run()
	require.Empty(t, p.why())
	p.write("out/notes", "mine")
	p.run()
	require.Equal(t, "mine", p.read("out.aside-1/notes"))
}

func TestWhatAnAttemptThatDoesNotSucceedLeaves(t *testing.T) {
	for outcome, stays := range map[messages.Outcome]bool{
		messages.Outcome_OUTCOME_FAILED: false, messages.Outcome_OUTCOME_TIMED_OUT: false, messages.Outcome_OUTCOME_CANCELLED: false,
		messages.Outcome_OUTCOME_HANDED_BACK: false, messages.Outcome_OUTCOME_LOST: true,
	} {
		p := newProject(t)
		job := p.begin()
		p.write("out/a", "half")
		p.finish(job, outcome)
		_, err := os.Stat(p.path("out/a"))
		require.Equal(t, stays, err == nil, outcome)
		require.Empty(t, p.run().Notices)
	}
}

func TestAnAttemptThatWasOvertakenTouchesNothing(t *testing.T) {
	p := newProject(t)
	p.job.Number = 1
	failing := p.begin()
	succeeding := p.begin()
	late, err := p.examine()
	require.NoError(t, err)
	p.job.Number = 2
	p.run()

	p.finish(failing, messages.Outcome_OUTCOME_FAILED)
	require.Contains(t, p.finish(succeeding, succeeded).Error, "took over its output out/a")
	_, err = late.Begin(t.Context())
	require.ErrorContains(t, err, "a later attempt has taken over")
	p.finish(late, messages.Outcome_OUTCOME_FAILED)
	require.Empty(t, p.why())
}

func TestAJobWhoseOutputAnotherRunRemovedDoesNotSucceed(t *testing.T) {
	p := newProject(t)
	first := p.begin()
	p.write("out/a", "first half")
	p.finish(p.begin(), messages.Outcome_OUTCOME_CANCELLED)
	p.write("out/a", "second half")
	require.Contains(t, p.finish(first, succeeded).Error, "vanished while it ran")
	require.NotEmpty(t, p.why())
}

func TestAJobThatCannotStart(t *testing.T) {
	for words, arrange := range map[string]func(p *project){
		"its input gone is missing":        func(p *project) { p.job.Files.Inputs = []string{"gone"} },
		"its input in/ is not a folder":    func(p *project) { p.job.Files.Inputs = []string{"in/"} },
		"nothing matches its input no/*.x": func(p *project) { p.job.Files.Patterns = []string{"no/*.x"} },
		"is its item's own file":           func(p *project) { p.job.Params, p.job.Files.Outputs = []string{"./in"}, []string{"in"} },
		"does not exist":                   func(p *project) { p.dir += "-gone" },
		"by way of a link, its output out/in is or holds its input in": func(p *project) {
			require.NoError(p, os.Symlink(".", p.path("out")))
			p.job.Files.Outputs = []string{"out/in"}
		},
		"its input in is missing; put it back": func(p *project) {
			p.job.Params = []string{"in"}
			p.run()
			require.NoError(p, os.Remove(p.path("in")))
		},
		"out/a is no longer what the job before it made": func(p *project) {
			p.run()
			p.write("out/a", "MADE")
			p.job.Files = &wire.Files{MadeInputs: []string{"out/a"}}
		},
		`out/ holds out/a, which an unfinished job of step "make" left`: func(p *project) {
			job := p.begin()
			p.write("out/a", "half")
			p.finish(job, messages.Outcome_OUTCOME_LOST)
			p.job.Step, p.job.Args, p.job.Files = "merge", []string{"merge"}, &wire.Files{Inputs: []string{"out/"}}
		},
		`out/a is what an unfinished job of step "make" left`: func(p *project) {
			job := p.begin()
			p.write("out/a", "half")
			p.finish(job, messages.Outcome_OUTCOME_LOST)
			p.job.Args, p.job.Files = []string{"cat", "out/a"}, &wire.Files{}
		},
	} {
		p := newProject(t)
		arrange(p)
		_, err := p.examine()
		require.ErrorContains(t, err, words)
	}
}

func TestASuccessThatDoesNotCount(t *testing.T) {
	for words, c := range map[string]struct{ output, written, leftover string }{
		"Slurm's --output":        {"out/a", "elsewhere", ""},
		"it put nothing in":       {"out/", "elsewhere", ""},
		"declare it with a slash": {"out/a", "out/a/b", ""},
		"gzip was still running":  {"out/a", "out/a", "gzip"},
	} {
		p := newProject(t)
		p.job.Files.Outputs = []string{c.output}
		job := p.begin()
		p.write(c.written, "made")
		result := &wire.Result{Outcome: succeeded, Leftovers: strings.Fields(c.leftover)}
		job.Finish(t.Context(), result, job.Verify(t.Context()))
		require.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
		require.Contains(t, result.Error, words)
		require.Equal(t, c.output+" is missing", p.why())
	}
}

func TestInputsAreReadThroughLinksButNotFromPipes(t *testing.T) {
	p := newProject(t)
	p.write("store/sample", "one")
	p.write("data/own", "")
	require.NoError(t, os.Symlink("../store/sample", p.path("data/link")))
	require.NoError(t, os.Symlink(".", p.path("data/circle")))
	require.NoError(t, os.Symlink("nowhere", p.path("data/broken")))
	require.NoError(t, syscall.Mkfifo(p.path("data/pipe"), 0o666))
	p.job.Files.Inputs = []string{"data/"}
	p.run()
	require.Empty(t, p.why())
	p.write("store/sample", "two")
	require.Equal(t, "data changed", p.why())
}

func TestTwoDotsLeadWhereTheyDoForTheJob(t *testing.T) {
	p := newProject(t)
	p.write("../reference", "one")
	p.write("../result/part", "mine")
	p.write("../sets/a.csv", "one")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(p.dir, link))
	through := *p
	through.dir = link
	p.job.Args = []string{"cat", "../reference"}
	p.job.Files.Outputs, p.job.Files.Patterns = []string{"../result/"}, []string{"../link/../sets/*.csv"}
	require.NoError(t, os.Symlink(link, p.path("../link")))

	job := through.begin()
	require.Equal(t, "mine", p.read("../result.aside-1/part"))
	p.write("../result/part", "made")
	require.Equal(t, succeeded, p.finish(job, succeeded).Outcome)
	require.Empty(t, through.why())
	p.write("../reference", "two")
	require.Equal(t, "../reference changed", through.why())
}

func TestAListLastsForOneAttempt(t *testing.T) {
	p := newProject(t)
	p.job.Files.Outputs = []string{"out/a", "out/b c"}
	p.run()
	p.job.Args = []string{"merge", "--from=@list@"}
	p.job.Files = &wire.Files{MadeInputs: p.job.Files.Outputs, Lists: []*wire.Files_List{{Marker: "@list@", Count: 2}}}
	job, err := p.examine()
	require.NoError(t, err)
	args, err := job.Begin(t.Context())
	require.NoError(t, err)
	list, err := filepath.Rel(p.dir, strings.TrimPrefix(args[1], "--from="))
	require.NoError(t, err)
	require.Equal(t, "out/a\nout/b c\n", p.read(list))
	p.finish(job, succeeded)
	require.NoFileExists(t, p.path(list))
}

func TestStraysAreNamedAndTheRecordsOfWhatIsGoneAreRemoved(t *testing.T) {
	p := newProject(t)
	p.job.Files.Outputs = []string{"out/a", "out/b", "out/c"}
	p.run()
	require.NoError(t, os.Remove(p.path("out/c")))
	keeper := files.New(p.disk)
	strays, err := keeper.Strays(p.dir, "w", slices.Values([]string{p.path("out/a")}))
	require.NoError(t, err)
	require.Equal(t, []string{"out/b"}, strays)

	records := func() int {
		keeper.Tidy(t.Context(), p.dir)
		names, err := filepath.Glob(p.path(".muster/outputs/o-*"))
		require.NoError(t, err)
		return len(names)
	}
	require.Equal(t, 3, records())
	p.disk.ahead = 25 * time.Hour
	require.Equal(t, 2, records())
}

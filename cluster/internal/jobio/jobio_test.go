//go:build unix

package jobio_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/cluster/internal/jobio/jobiotest"
	"github.com/muster/muster/messages"
	"github.com/muster/muster/messages/wire"
)

const succeeded = messages.Outcome_OUTCOME_SUCCEEDED

func TestWhatMakesAJobRunAgain(t *testing.T) {
	for why, change := range map[string]func(p *jobiotest.Project){
		"in changed":                   func(p *jobiotest.Project) { p.Write("in", "two") },
		"tool changed":                 func(p *jobiotest.Project) { p.Write("tool", "v2") },
		"in is no longer an input":     func(p *jobiotest.Project) { require.NoError(p, os.Remove(p.Path("in"))) },
		"lists changed":                func(p *jobiotest.Project) { p.Write("lists/deep/new", "") },
		"data/b.csv is a new input":    func(p *jobiotest.Project) { p.Write("data/b.csv", "") },
		"out/a is missing":             func(p *jobiotest.Project) { require.NoError(p, os.Remove(p.Path("out/a"))) },
		"out/a was changed":            func(p *jobiotest.Project) { p.Write("out/a", "MADE") },
		"out/a was not made by Muster": func(p *jobiotest.Project) { require.NoError(p, os.RemoveAll(p.Path(".muster"))) },
		"its command changed":          func(p *jobiotest.Project) { p.Job.Args = []string{"bash", "-c", p.Job.Args[2]} },
		"its command changed, and data/.b is a new input": func(p *jobiotest.Project) {
			p.Write("data/.b", "")
			p.Job.Args = append(p.Job.Args, "data/.b")
		},
		"its env changed":                        func(p *jobiotest.Project) { p.Job.Env = []string{"MODE=slow"} },
		"its standard input changed":             func(p *jobiotest.Project) { p.Job.Input = []byte("1") },
		"its result is wanted, and was not kept": func(p *jobiotest.Project) { p.Job.Capture = true },
		`the outputs of step "index" changed`:    func(p *jobiotest.Project) { p.Job.Files.Upstream[0].Made = []byte("other") },
		`it is no longer after step "index"`:     func(p *jobiotest.Project) { p.Job.Files.Upstream = nil },
		"asked":                                  func(p *jobiotest.Project) { p.Job.Files.MustRun = "asked" },
		"": func(p *jobiotest.Project) {
			p.Write("in", "one")
			p.Write("data/.hidden.csv", "")
			p.Write("data/notes.txt", "")
			p.Job.Env = []string{"MUSTER_INDEX=9", "MODE=fast"}
			p.Job.Files.Upstream[0].Step = "renamed"
			require.NoError(p, os.Rename(p.Dir, p.Dir+"-moved"))
			p.Dir += "-moved"
		},
	} {
		p := jobiotest.NewProject(t)
		p.Write("lists/a", "")
		p.Write("data/a.csv", "")
		p.Job.Env = []string{"MODE=fast", "MUSTER_INDEX=1"}
		f := p.Job.Files
		f.Inputs, f.Patterns, f.EnvNames = []string{"lists/"}, []string{"data/*.csv"}, []string{"MODE"}
		f.Upstream = []*wire.Files_Upstream{{Step: "index", Made: []byte("sum")}}
		require.Equal(t, "out/a is missing", p.Run().Why)
		require.Empty(t, p.Why())
		change(p)
		require.Equal(t, why, p.Why())
	}
}

func TestAReusedJobGivesWhatItsSuccessGave(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Job.Capture = true
	ran := p.Run()
	job, err := p.Examine()
	require.NoError(t, err)
	require.Equal(t, []string{"tool", "in"}, job.Inputs())
	require.Equal(t, []any{ran.Made, "printed"}, []any{job.ResultWithoutRunning().Made, string(job.ResultWithoutRunning().Value)})
	p.Write("in", "two")
	require.Equal(t, ran.Made, p.Run().Made, "the same bytes again")
}

func TestExaminingWritesNothingInANewProject(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Disk.Ahead = time.Minute
	p.Write("in", strings.Repeat("x", 1<<20))
	p.Why()
	require.NoDirExists(t, p.Path(".muster"))
}

func TestALargeInputIsReadOnlyWhenItsStampChanges(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Disk.Ahead = time.Minute
	p.Write("in", strings.Repeat("x", 1<<20))
	p.Run()
	p.Disk.Read = nil
	require.Empty(t, p.Why())
	require.NotContains(t, p.Disk.Read, "in")

	before, err := os.Stat(p.Path("in"))
	require.NoError(t, err)
	p.Write("in.new", strings.Repeat("y", 1<<20))
	require.NoError(t, os.Chtimes(p.Path("in.new"), before.ModTime(), before.ModTime()))
	require.NoError(t, os.Rename(p.Path("in.new"), p.Path("in")))
	require.Equal(t, "in changed", p.Why())
}

func TestAnEditOnAnotherMachineIsSeenThroughCachedAttributes(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Disk.Ahead = time.Minute
	p.Write("in", strings.Repeat("x", 1<<20))
	p.Run()
	require.Empty(t, p.Why())

	before, err := os.Lstat(p.Path("in"))
	require.NoError(t, err)
	p.Write("in", strings.Repeat("y", 2<<20))
	p.Disk.Cached = map[string]fs.FileInfo{p.Path("in"): before}
	require.Equal(t, "in changed", p.Why())
}

func TestAStampFromWithinATickIsNotTrusted(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Disk.Ahead = -time.Hour
	p.Write("in", strings.Repeat("x", 1<<20))
	p.Run()
	p.Disk.Read = nil
	require.Empty(t, p.Why())
	require.Contains(t, p.Disk.Read, "in")
}

func TestAnInputThatChangesDuringTheJobSpoilsItsSuccess(t *testing.T) {
	p := jobiotest.NewProject(t)
	job := p.Begin()
	p.Write("in", "two")
	p.Write("out/a", "made of two")
	require.Contains(t, p.Finish(job, succeeded).Notices[0], "the input in changed while")
	p.Write("in", "one")
	require.Equal(t, "in changed while it last ran", p.Why())
}

func TestAnInputThatWasSwappedAndPutBackCostsOneMoreRun(t *testing.T) {
	p := jobiotest.NewProject(t)
	runSwapping := func() {
		job := p.Begin()
		before := changeTime(p, "in")
		// A change within the same tick of the file system's clock does not show.
		for changeTime(p, "in") == before {
			require.NoError(t, os.Rename(p.Path("in"), p.Path("kept")))
			require.NoError(t, os.Rename(p.Path("kept"), p.Path("in")))
		}
		p.Write("out/a", "made")
		require.Empty(t, p.Finish(job, succeeded).Notices)
	}
	runSwapping()
	require.Equal(t, "in was touched while it last ran", p.Why())
	runSwapping()
	require.Empty(t, p.Why())
}

func changeTime(p *jobiotest.Project, name string) int64 {
	var stat unix.Stat_t
	require.NoError(p, unix.Stat(p.Path(name), &stat))
	return stat.Ctim.Nano()
}

func TestAJobMayLinkToAnInputOrMakeItExecutable(t *testing.T) {
	p := jobiotest.NewProject(t)
	job := p.Begin()
	require.NoError(t, os.Chmod(p.Path("tool"), 0o755))
	require.NoError(t, os.Link(p.Path("in"), p.Path("out/a")))
	p.Finish(job, succeeded)
	require.Empty(t, p.Why())
}

func TestHalfAFileFromAPowerCutIsNoInput(t *testing.T) {
	p := jobiotest.NewProject(t)
	claim := p.Begin().Claims()[0]
	p.Write("out/a", "half")
	p.Job.Args, p.Job.Files = []string{"cat", "out/a"}, &wire.Files{}
	require.NoError(t, os.Chtimes(claim, time.Time{}, time.Now().Add(-time.Minute)))
	require.Equal(t, "it has no outputs", p.Why(), "the claim may be that of a job which runs beside it")
	p.Job.Files.SubmittedUnixNano = time.Now().UnixNano()
	_, err := p.Examine()
	require.ErrorContains(t, err, "unfinished job")
}

func TestOnlyMustersOwnFilesAreRemoved(t *testing.T) {
	crash := func(p *jobiotest.Project, helperLives bool) {
		job := p.Begin()
		p.Write("out/a", "half")
		when := time.Now().Add(-time.Hour)
		if helperLives {
			when = time.Now().Add(time.Second)
		}
		require.NoError(p, os.Chtimes(job.Claims()[0], when, when))
	}
	for name, c := range map[string]struct {
		arrange func(p *jobiotest.Project)
		aside   string
	}{
		"its own success":        {func(p *jobiotest.Project) { p.Run() }, ""},
		"half a file":            {func(p *jobiotest.Project) { crash(p, true) }, ""},
		"a file since the crash": {func(p *jobiotest.Project) { crash(p, false) }, "half"},
		"a user's file":          {func(p *jobiotest.Project) { p.Write("out/a", "mine") }, "mine"},
		"an edited output": {func(p *jobiotest.Project) {
			p.Run()
			p.Write("out/a", "edited")
		}, "edited"},
		"a folder restored since the crash": {func(p *jobiotest.Project) {
			p.Write("backup/a", "mine")
			crash(p, true)
			require.NoError(p, os.Rename(p.Path("out"), p.Path("crashed")))
			require.NoError(p, os.Rename(p.Path("backup"), p.Path("out")))
		}, "mine"},
		"what a crashed job moved there": {func(p *jobiotest.Project) {
			crash(p, true)
			require.NoError(p, os.Remove(p.Path("tool")))
		}, "half"},
		"a link": {func(p *jobiotest.Project) {
			p.Write("out/target", "linked")
			require.NoError(p, os.Symlink("target", p.Path("out/a")))
		}, "linked"},
	} {
		t.Run(name, func(t *testing.T) {
			p := jobiotest.NewProject(t)
			c.arrange(p)
			p.Write("out/a.aside-1", "earlier")
			p.Write("in", "two")
			result := p.Run()
			require.Equal(t, "earlier", p.Read("out/a.aside-1"))
			if c.aside == "" {
				require.NoFileExists(t, p.Path("out/a.aside-2"))
				require.Empty(t, result.Notices)
			} else {
				require.Equal(t, c.aside, p.Read("out/a.aside-2"))
				require.Contains(t, result.Notices[0], "moved out/a to out/a.aside-2")
			}
		})
	}
}

func TestAnOutputThatMayBeTheOnlyCopyIsNotRemoved(t *testing.T) {
	move := func(p *jobiotest.Project, outcome messages.Outcome) *wire.Result {
		job := p.Begin()
		require.NoError(p, os.Rename(p.Path("in"), p.Path("out/a")))
		return p.Finish(job, outcome)
	}

	p := jobiotest.NewProject(t)
	require.Contains(t, move(p, messages.Outcome_OUTCOME_FAILED).Notices[0], "it may be all that is left of in")
	require.Equal(t, "one", p.Read("out/a.aside-1"))

	p = jobiotest.NewProject(t)
	move(p, succeeded)
	_, err := p.Examine()
	require.ErrorContains(t, err, "its input in is missing, as it has been since the job made out/a")
	p.Job.Args = []string{"another"}
	p.Run()
	require.Equal(t, "one", p.Read("out/a.aside-1"))

	p = jobiotest.NewProject(t)
	move(p, succeeded)
	p.Write("in", "one")
	require.Empty(t, p.Run().Notices, "the input is back")
}

func TestAFailedAttemptRemovesNothingFromAFolderThatWasReplaced(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("backup/a", "mine")
	job := p.Begin()
	require.NoError(t, os.Rename(p.Path("out"), p.Path("old")))
	require.NoError(t, os.Symlink("backup", p.Path("out")))
	p.Finish(job, messages.Outcome_OUTCOME_FAILED)
	require.Equal(t, "mine", p.Read("backup/a.aside-1"))
}

func TestAFolderWithAFileOfTheUsersIsMovedAsideWhole(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Job.Files.Outputs = []string{"out/"}
	p.Job.Files.Inputs = []string{"./"}
	p.Run()
	require.Empty(t, p.Why())
	p.Write("out/notes", "mine")
	p.Run()
	require.Equal(t, "mine", p.Read("out.aside-1/notes"))
}

func TestWhatAnAttemptThatDoesNotSucceedLeaves(t *testing.T) {
	for outcome, stays := range map[messages.Outcome]bool{
		messages.Outcome_OUTCOME_FAILED: false, messages.Outcome_OUTCOME_TIMED_OUT: false, messages.Outcome_OUTCOME_CANCELLED: false,
		messages.Outcome_OUTCOME_HANDED_BACK: false, messages.Outcome_OUTCOME_LOST: true,
	} {
		p := jobiotest.NewProject(t)
		job := p.Begin()
		p.Write("out/a", "half")
		p.Finish(job, outcome)
		_, err := os.Stat(p.Path("out/a"))
		require.Equal(t, stays, err == nil, outcome)
		require.Empty(t, p.Run().Notices)
	}
}

func TestAnAttemptThatWasOvertakenTouchesNothing(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Job.Number = 1
	failing := p.Begin()
	succeeding := p.Begin()
	late, err := p.Examine()
	require.NoError(t, err)
	p.Job.Number = 2
	p.Run()

	p.Finish(failing, messages.Outcome_OUTCOME_FAILED)
	require.Contains(t, p.Finish(succeeding, succeeded).Error, "took over its output out/a")
	_, err = late.Begin(t.Context())
	require.ErrorContains(t, err, "a later attempt has taken over")
	p.Finish(late, messages.Outcome_OUTCOME_FAILED)
	require.Empty(t, p.Why())
}

func TestAJobWhoseOutputAnotherRunRemovedDoesNotSucceed(t *testing.T) {
	p := jobiotest.NewProject(t)
	first := p.Begin()
	p.Write("out/a", "first half")
	p.Finish(p.Begin(), messages.Outcome_OUTCOME_CANCELLED)
	p.Write("out/a", "second half")
	require.Contains(t, p.Finish(first, succeeded).Error, "vanished while it ran")
	require.NotEmpty(t, p.Why())
}

func TestAJobThatCannotStart(t *testing.T) {
	for words, arrange := range map[string]func(p *jobiotest.Project){
		"its input gone is missing":        func(p *jobiotest.Project) { p.Job.Files.Inputs = []string{"gone"} },
		"its input in/ is not a folder":    func(p *jobiotest.Project) { p.Job.Files.Inputs = []string{"in/"} },
		"nothing matches its input no/*.x": func(p *jobiotest.Project) { p.Job.Files.Patterns = []string{"no/*.x"} },
		"is its item's own file":           func(p *jobiotest.Project) { p.Job.Params, p.Job.Files.Outputs = []string{"./in"}, []string{"in"} },
		"does not exist":                   func(p *jobiotest.Project) { p.Dir += "-gone" },
		"by way of a link, its output out/in is or holds its input in": func(p *jobiotest.Project) {
			require.NoError(p, os.Symlink(".", p.Path("out")))
			p.Job.Files.Outputs = []string{"out/in"}
		},
		"its input in is missing; put it back": func(p *jobiotest.Project) {
			p.Job.Params = []string{"in"}
			p.Run()
			require.NoError(p, os.Remove(p.Path("in")))
		},
		"out/a is no longer what the job before it made": func(p *jobiotest.Project) {
			p.Run()
			p.Write("out/a", "MADE")
			p.Job.Files = &wire.Files{MadeInputs: []string{"out/a"}}
		},
		`out/ holds out/a, which an unfinished job of step "make" left`: func(p *jobiotest.Project) {
			job := p.Begin()
			p.Write("out/a", "half")
			p.Finish(job, messages.Outcome_OUTCOME_LOST)
			p.Job.Step, p.Job.Args, p.Job.Files = "merge", []string{"merge"}, &wire.Files{Inputs: []string{"out/"}}
		},
		`out/a is what an unfinished job of step "make" left`: func(p *jobiotest.Project) {
			job := p.Begin()
			p.Write("out/a", "half")
			p.Finish(job, messages.Outcome_OUTCOME_LOST)
			p.Job.Args, p.Job.Files = []string{"cat", "out/a"}, &wire.Files{}
		},
	} {
		p := jobiotest.NewProject(t)
		arrange(p)
		_, err := p.Examine()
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
		p := jobiotest.NewProject(t)
		p.Job.Files.Outputs = []string{c.output}
		job := p.Begin()
		p.Write(c.written, "made")
		result := &wire.Result{Outcome: succeeded, Leftovers: strings.Fields(c.leftover)}
		job.Finish(t.Context(), result, job.Verify(t.Context()))
		require.Equal(t, messages.Outcome_OUTCOME_FAILED, result.Outcome)
		require.Contains(t, result.Error, words)
		require.Equal(t, c.output+" is missing", p.Why())
	}
}

func TestInputsAreReadThroughLinksButNotFromPipes(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("store/sample", "one")
	p.Write("data/own", "")
	require.NoError(t, os.Symlink("../store/sample", p.Path("data/link")))
	require.NoError(t, os.Symlink(".", p.Path("data/circle")))
	require.NoError(t, os.Symlink("nowhere", p.Path("data/broken")))
	require.NoError(t, syscall.Mkfifo(p.Path("data/pipe"), 0o666))
	p.Job.Files.Inputs = []string{"data/"}
	p.Run()
	require.Empty(t, p.Why())
	p.Write("store/sample", "two")
	require.Equal(t, "data changed", p.Why())
}

func TestTwoDotsLeadWhereTheyDoForTheJob(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Write("../reference", "one")
	p.Write("../result/part", "mine")
	p.Write("../sets/a.csv", "one")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(p.Dir, link))
	through := *p
	through.Dir = link
	p.Job.Args = []string{"cat", "../reference"}
	p.Job.Files.Outputs, p.Job.Files.Patterns = []string{"../result/"}, []string{"../link/../sets/*.csv"}
	require.NoError(t, os.Symlink(link, p.Path("../link")))

	job := through.Begin()
	require.Equal(t, "mine", p.Read("../result.aside-1/part"))
	p.Write("../result/part", "made")
	require.Equal(t, succeeded, p.Finish(job, succeeded).Outcome)
	require.Empty(t, through.Why())
	p.Write("../reference", "two")
	require.Equal(t, "../reference changed", through.Why())
}

func TestAListLastsForOneAttempt(t *testing.T) {
	p := jobiotest.NewProject(t)
	p.Job.Files.Outputs = []string{"out/a", "out/b c"}
	p.Run()
	p.Job.Args = []string{"merge", "--from=@list@"}
	p.Job.Files = &wire.Files{MadeInputs: p.Job.Files.Outputs, Lists: []*wire.Files_List{{Marker: "@list@", Count: 2}}}
	job, err := p.Examine()
	require.NoError(t, err)
	args, err := job.Begin(t.Context())
	require.NoError(t, err)
	list, err := filepath.Rel(p.Dir, strings.TrimPrefix(args[1], "--from="))
	require.NoError(t, err)
	require.Equal(t, "out/a\nout/b c\n", p.Read(list))
	p.Finish(job, succeeded)
	require.NoFileExists(t, p.Path(list))
}

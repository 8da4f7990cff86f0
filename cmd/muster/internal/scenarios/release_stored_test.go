//go:build unix

package scenarios

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// account is what the commands say of some workflows, by the command that said it.
type account map[string]any

// accountOf leaves out the logs of a backup, which has none. The flags say where to look.
func (l lab) accountOf(workflows []string, withLogs bool, flags ...string) account {
	told := account{}
	for _, workflow := range workflows {
		for _, command := range []string{"status", "jobs"} {
			told[command+" "+workflow] = list[any](l, append([]string{command, workflow}, flags...)...)
		}
		if withLogs {
			logs := l.start(append([]string{"logs", workflow}, flags...)...).exits(0)
			// The lines that begin with Muster's name are wording.
			told["logs "+workflow] = []any{logs.stdout(), slices.ContainsFunc(slices.Collect(strings.Lines(logs.stderr())), isComplaint)}
		}
	}
	return told
}

func isComplaint(line string) bool { return strings.HasSuffix(line, "complaint\n") }

// requireKeptIn lets the later account add fields, and nothing else.
func (was account) requireKeptIn(t testing.TB, is account) {
	t.Helper()
	for command := range is {
		requireKept(t, command, was[command], is[command])
	}
}

func requireKept(t testing.TB, path string, was, is any) {
	t.Helper()
	require.IsType(t, was, is, path)
	switch was := was.(type) {
	case map[string]any:
		for key, value := range was {
			requireKept(t, path+"."+key, value, is.(map[string]any)[key])
		}
	case []any:
		require.Len(t, is, len(was), path)
		for i, value := range was {
			requireKept(t, fmt.Sprint(path, ".", i), value, is.([]any)[i])
		}
	default:
		require.Equal(t, was, is, path)
	}
}

var (
	finishedWorkflows = []string{"many", "words", "failed", "gang"}
	endedWorkflows    = append([]string{"cancelled"}, finishedWorkflows...)
	withLiveWorkflow  = append([]string{"live"}, finishedWorkflows...)
)

// liveRun has six jobs, which run one at a time. The third is held until the gate opens.
var liveRun = []string{"--name", "live", "-j", "1", "--array", "1-6", "--shell", "echo {} >> diary; echo said {}; test {} != 3 || hold gate"}

// finishWorkflows makes finishedWorkflows with `muster run` and the given flags.
func (l lab) finishWorkflows(flags ...string) {
	run := func(args ...string) *process {
		return l.start(slices.Concat([]string{"run"}, flags, args)...)
	}
	l.write("words.yaml", wordsWorkflow)
	run("--name", "many", "--array", "1-70", "--shell", "echo out {}; echo complaint >&2").exits(0)
	run("-f", "words.yaml").exits(0)
	run("--name", "failed", "--retries", "1", "--shell", "echo complaint >&2; exit {}", ":::", "0", "3").exits(1)
	run("--name", "gang", "--gang", "2", "--shell", "echo $RANK").exits(0)
}

var cancelledRun = []string{"--name", "cancelled", "-j", "2", "--array", "1-4", "--shell", "echo so far {}; hold never"}

func (l lab) cancelWorkflow(flags ...string) {
	cancelled := l.start(slices.Concat([]string{"run"}, flags, cancelledRun)...)
	l.awaitStarts("never", 2)
	cancelled.signal(syscall.SIGINT).exits(130)
}

// requireLiveGoesOn is for the time after liveRun has been finished. Only the held job may have run again.
func (l lab) requireLiveGoesOn(flags ...string) {
	l.Helper()
	require.Regexp(l, `\A123+456\z`, strings.Join(slices.Sorted(strings.FieldsSeq(l.read("diary"))), ""))
	jobs := l.jobs("live", flags...)
	require.Len(l, jobs, 6)
	l.requireOneOutcomeEach(jobs)
}

// killLiveRun leaves the directory p as a crash does.
func (l lab) killLiveRun() {
	live := l.start(slices.Concat([]string{"run", "--dir", "p"}, liveRun)...)
	held := l.awaitStarts("gate", 1)[0]
	live.kill()
	l.until("the held job has ended", held.ended)
}

func resumeLiveRun(dir string) []string {
	return slices.Concat([]string{"run", "--dir", dir, "--resume"}, liveRun)
}

func TestTheReleasesPrivateDirectoryOpensWhole(t *testing.T) {
	old, l := newLabs(t)
	old.finishWorkflows("--dir", "p", "-j", "2")
	old.killLiveRun()
	was := old.accountOf(withLiveWorkflow, true, "--dir", "p")
	was.requireKeptIn(t, l.accountOf(withLiveWorkflow, true, "--dir", "p"))
	old.muster("backup", "--dir", "p", "backup")

	l.open("gate")
	l.muster(resumeLiveRun("p")...)
	l.requireLiveGoesOn("--dir", "p")
	was.requireKeptIn(t, l.accountOf(finishedWorkflows, true, "--dir", "p"))

	l.startServer("a", "--restore", "backup")
	was.requireKeptIn(t, l.accountOf(finishedWorkflows, false))

	// A private directory has one unfinished workflow at most.
	old.cancelWorkflow("--dir", "q")
	cancelled := []string{"cancelled"}
	old.accountOf(cancelled, true, "--dir", "q").requireKeptIn(t, l.accountOf(cancelled, true, "--dir", "q"))
	l.open("never")
	resumed := l.muster(slices.Concat([]string{"run", "-k", "--dir", "q", "--resume"}, cancelledRun)...)
	require.Equal(t, "so far 1\nso far 2\nso far 3\nso far 4\n", resumed)
}

func TestTheReleasesServerDirectoriesAndBackupsOpenWhole(t *testing.T) {
	for name, start := range map[string]func(lab) []*server{
		"a lone server": func(l lab) []*server { return []*server{l.startServer("a")} },
		"three servers": func(l lab) []*server { return l.startServers() },
	} {
		t.Run(name, func(t *testing.T) {
			old, l := newLabs(t)
			servers := start(old)
			worker := old.startWorker("w", "4")
			old.finishWorkflows()
			old.cancelWorkflow()
			liveGang := old.submit("--gang", "2", "hold", "later")
			l.awaitStarts("later", 2)
			old.submit(liveRun...)
			l.awaitStarts("gate", 1)
			l.until("the held job's output is stored", func() bool { return strings.Contains(old.muster("logs", "live"), "said 3") })
			ended := old.accountOf(endedWorkflows, true)
			old.muster("backup", "backup")
			for _, s := range servers {
				s.kill()
			}

			// One of three may lack the last commits, and the logs. Both releases must read the same from it.
			live, withLogs := []string{"live"}, len(servers) == 1
			old.accountOf(live, withLogs).requireKeptIn(t, l.accountOf(live, withLogs))
			for _, s := range servers {
				s.lab = l
				s.process = l.start("node", "--dir", s.name, "--listen", s.address, "--no-worker").keepLog()
			}
			for _, s := range servers {
				s.says("serving on")
			}
			l.open("gate")
			l.open("later")
			l.muster("wait", "live")
			l.muster("wait", liveGang)
			l.requireLiveGoesOn()
			require.Equal(t, "said 1\nsaid 2\nsaid 3\nsaid 4\nsaid 5\nsaid 6\n", l.muster("logs", "live"))
			ended.requireKeptIn(t, l.accountOf(endedWorkflows, true))

			worker.stop()
			for _, s := range servers {
				s.kill()
			}
			require.NoError(t, os.RemoveAll(l.path("a")))
			l.write("diary", "1\n2\n")
			l.startServer("a", "--restore", "backup")
			ended.requireKeptIn(t, l.accountOf(endedWorkflows, false))
			l.startWorker("w", "4")
			l.muster("wait", "live")
			l.muster("wait", liveGang)
			l.requireLiveGoesOn()
		})
	}
}

// describe gives a text for each file under a folder, and leaves out those that go away meanwhile.
func (l lab) describe(dir string, text func(path string, info fs.FileInfo) string) map[string]string {
	files := map[string]string{}
	_ = filepath.Walk(l.path(dir), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			files[path] = text(path, info)
		}
		return nil
	})
	return files
}

func sizeAndTime(_ string, info fs.FileInfo) string { return fmt.Sprint(info.Size(), info.ModTime()) }

func contentHash(path string, _ fs.FileInfo) string {
	content, err := os.ReadFile(path)
	return fmt.Sprintf("%x %v", sha256.Sum256(content), err)
}

// killAtChange kills the process once the folder has been seen to change that many times, or once it is too late. It reports
// whether it was in time.
func (p *process) killAtChange(dir string, changes int, tooLate func() bool) bool {
	last := p.lab.describe(dir, sizeAndTime)
	for ; changes > 0 && p.running() && !tooLate(); time.Sleep(50 * time.Microsecond) {
		now := p.lab.describe(dir, sizeAndTime)
		if !maps.Equal(last, now) {
			changes--
		}
		last = now
	}
	// The process may have ended by itself.
	_ = p.cmd.Process.Kill()
	return p.status() == -1 && changes == 0
}

// Each round starts the new code on a copy of the release's directory, and kills it one change of the directory later than the
// round before. The rounds start over when the kill comes after the first jobs, since what a poll sees differs from run to run.
func TestAnUpgradeFromTheReleaseCanBeKilledAndRepeated(t *testing.T) {
	const kills = 20
	for name, upgrade := range map[string][]string{
		"a private run": resumeLiveRun("copy"),
		"a node":        {"node", "--dir", "copy", "--listen", freeAddress(), "--name", "w", "--cpus", "1", "--min-quality", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			old, l := newLabs(t)
			isNode := upgrade[0] == "node"
			old.muster("run", "--dir", "p", "--name", "many", "--array", "1-70", "echo")
			if isNode {
				node := old.start(slices.Concat(upgrade[:2], []string{"p"}, upgrade[3:])...).says("serving on")
				old.submit(slices.Concat([]string{"--dir", "p"}, liveRun)...)
				held := l.awaitStarts("gate", 1)[0]
				node.kill()
				l.until("the held job has ended", held.ended)
			} else {
				old.killLiveRun()
			}
			was := old.accountOf([]string{"many"}, true, "--dir", "p")
			l.open("gate")

			killed, refused, sweeps := 0, 0, 0
			for round, changes := 0, 1; round < kills || sweeps == 0; round++ {
				require.NoError(t, os.RemoveAll(l.path("copy")))
				l.spawn("cp", "-Rp", "p", "copy").exits(0)
				l.write("diary", "")
				inTime := l.start(upgrade...).killAtChange("copy", changes, func() bool { return strings.Contains(l.read("diary"), "6") })
				changes++
				if inTime {
					killed++
				} else {
					changes = 1
					sweeps++
				}

				if status := old.start("status", "many", "--dir", "copy"); status.status() == 0 {
					was.requireKeptIn(t, old.accountOf([]string{"many"}, false, "--dir", "copy"))
				} else {
					require.Contains(t, status.stderr(), "written by a newer Muster")
					refused++
				}

				again := l.start(upgrade...)
				if isNode {
					again.says("serving on")
					l.muster("wait", "live", "--dir", "copy")
					again.signal(syscall.SIGTERM)
				}
				again.exits(0)
				was.requireKeptIn(t, l.accountOf([]string{"many"}, true, "--dir", "copy"))
				jobs := l.jobs("live", "--dir", "copy")
				l.requireOneOutcomeEach(jobs)
				for _, job := range jobs[2:] {
					require.Contains(t, l.read("diary"), fmt.Sprintln(job.Index))
				}
				require.NotRegexp(t, "[12]", l.read("diary"), "a job that had succeeded ran again")
			}
			require.Positive(t, killed, "every kill came too late")
			t.Logf("%d kills in time, in %d sweeps; the release refused the directory after %d", killed, sweeps, refused)
		})
	}
}

func TestTheFirstReleaseRefusesNewerStateAndLeavesItAlone(t *testing.T) {
	old, l := newLabs(t)
	server := old.startServer("a")
	l.skipUnlessFirstRelease()

	// The way back is open until the first job.
	server.upgrade(l)
	l.submit("--name", "first", "echo", "ran")
	l.muster("backup", "early")
	server.upgrade(old)
	require.Len(t, old.workflows(), 1)
	old.startServer("restored", "--restore", "early").stop()

	server.upgrade(l)
	l.startWorker("w", "1")
	l.muster("wait", "first")
	l.muster("backup", "plain")
	l.write("in", "text")
	l.muster("run", "--stage", "--output", "out", "cp", "in", "out")
	l.muster("backup", "--with-files", "staged")
	require.True(t, strings.HasPrefix(l.read("staged"), "muster backup 3\n"))
	server.stop()
	l.muster("run", "--dir", "p", "--name", "first", "echo", "ran")

	refuse := func(args ...string) {
		refused := old.start(args...)
		require.Positive(t, refused.status(), args)
		require.Regexp(t, `\A.*written by a newer Muster.*upgrade.*\n\z`, refused.stderr(), args)
	}
	for _, dir := range []string{"a", "p"} {
		before := l.describe(dir, contentHash)
		refuse("node", "--dir", dir, "--listen", freeAddress())
		refuse("run", "--dir", dir, "--local", "true")
		refuse("status", "--dir", dir)
		refuse("backup", "--dir", dir, "unwanted")
		require.Equal(t, before, l.describe(dir, contentHash))
		require.Equal(t, "ran\n", l.muster("logs", "first", "--dir", dir))
	}
	for _, backup := range []string{"plain", "staged"} {
		before := l.read(backup)
		refuse("node", "--dir", "from-"+backup, "--listen", freeAddress(), "--restore", backup)
		require.NoDirExists(t, l.path("from-"+backup))
		require.Equal(t, before, l.read(backup))
		l.startServer("from-"+backup, "--restore", backup)
		l.muster("wait", "first", "--dir", "from-"+backup)
	}
}

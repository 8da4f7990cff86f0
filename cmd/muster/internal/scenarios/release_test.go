//go:build unix

package scenarios

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cmd/muster/internal/report"
)

// newLabs gives one lab twice: as it starts the last release, and as it starts this code. .ci/check-release fills the folder
// that MUSTER_RELEASE names with the release's muster, and with testdata/program as old-program and new-program.
func newLabs(t *testing.T) (old, current lab) {
	if os.Getenv("MUSTER_RELEASE") == "" {
		t.Skip("run .ci/check-release")
	}
	current = newLab(t)
	old = current
	old.binary = builtForRelease("muster")
	return old, current
}

func builtForRelease(name string) string { return filepath.Join(os.Getenv("MUSTER_RELEASE"), name) }

// program gives testdata/program, as built against the same code as the lab's muster.
func (l lab) program() string {
	if filepath.IsAbs(l.binary) {
		return builtForRelease("old-program")
	}
	return builtForRelease("new-program")
}

// skipUnlessFirstRelease is for what happens with a release that has no features. The server must be of the release.
func (l lab) skipUnlessFirstRelease() {
	if len(list[report.ServerJSON](l, "servers")[0].Features) > 0 {
		l.Skip("the last release has features")
	}
}

func (p *process) stop() { p.signal(syscall.SIGTERM).exits(0) }

const wordsWorkflow = `name: words
steps:
  - {name: say, run: [printf, 'one\ntwo words\n']}
  - {name: wrap, each: {from: say}, run: [echo, '<{}>']}
  - {name: join, gather: wrap, shell: cat > joined}
`

func TestReleasesWorkTogether(t *testing.T) {
	for _, mix := range []struct{ server, worker, client string }{
		{"new", "old", "old"}, {"new", "old", "new"}, {"new", "new", "old"},
		{"old", "new", "new"}, {"old", "new", "old"}, {"old", "old", "new"},
	} {
		t.Run(mix.server+" server "+mix.worker+" worker "+mix.client+" client", func(t *testing.T) {
			old, current := newLabs(t)
			of := map[string]lab{"old": old, "new": current}
			worker, client := of[mix.worker], of[mix.client]
			of[mix.server].startServer("a")
			worker.startWorker("w", "3")
			client.runEachKindOfCommand()
			// A client checks the backup that it has fetched, and cannot check a newer format than its own.
			backup := client.start("backup", "backup")
			if backup.status() != 0 && mix.server == "new" && mix.client == "old" {
				require.Regexp(t, "no backup was written.*newer Muster", backup.stderr())
				require.NoFileExists(t, client.path("backup"))
			} else {
				backup.exits(0)
			}

			worker.spawn(worker.program(), "work", "a/worker.token", "functions").keepLog()
			called := client.spawn(client.program(), "call", "a/client.token").exits(0)
			require.Equal(t, "restored in attempt 2\ntrue\n126\ntrue\n", called.stdout())
		})
	}
}

func (l lab) runEachKindOfCommand() {
	counted := l.spawn("seq", "150").exits(0).stdout()
	require.Equal(l, counted, l.muster("run", "-k", "--array", "1-150", "echo"))
	l.requireOneOutcomeEach(l.jobs("last"))
	require.Equal(l, l.spawn("seq", "400000").exits(0).stdout(), l.muster("run", "seq", "400000"), "a large output")
	require.Equal(l, "a b|c\n", l.muster("run", "--env", "GIVEN=c", "--shell", `printf '%s|%s\n' {} "$GIVEN"`, ":::", "a b"))

	l.write("words.yaml", wordsWorkflow)
	l.muster("run", "-f", "words.yaml")
	require.Equal(l, "<one>\n<two words>\n", l.read("joined"))
	require.Equal(l, "rank 0\t0 of 2\nrank 1\t1 of 2\n", l.muster("run", "-k", "--gang", "2", "--shell", "echo $RANK of $WORLD_SIZE"))

	flaky := l.submit("--retries", "1", "--shell", "test -e mended || { echo broken >&2; exit 7; }; echo fine")
	require.Contains(l, l.start("wait", flaky).exits(1).stderr(), "exit status 7")
	require.Equal(l, "broken\n", l.jobs(flaky)[0].Attempts[1].StderrTail)
	l.open("mended")
	l.muster("retry", flaky)
	l.muster("wait", flaky)
	require.Equal(l, []string{"failed", "failed", "succeeded"}, outcomes(l.jobs(flaky)[0]))
	require.Equal(l, "fine\n", l.muster("logs", flaky))

	held := l.submit("--key", "once", "hold", "gate")
	require.Equal(l, held, l.submit("--key", "once", "hold", "gate"))
	running := l.awaitStarts("gate", 1)[0]
	l.muster("cancel", held, "--reason", "enough")
	require.Contains(l, l.start("wait", held).exits(3).stderr(), "enough")
	l.until("the cancelled job has ended", running.ended)
	l.muster("forget", held)

	l.muster("drain", "w")
	waiting := l.submit("true")
	l.until("why names the drain", func() bool { return strings.Contains(l.muster("why", waiting), "drain") })
	l.muster("undrain", "w")
	l.muster("wait", waiting)
}

func TestTheFirstReleasesServerRefusesWhatItWouldMisread(t *testing.T) {
	old, l := newLabs(t)
	old.startServer("a")
	l.skipUnlessFirstRelease()
	l.write("in", "")
	waiting := l.submit("--name", "waiting", "--array", "1-3", "echo")
	before := l.jobs(waiting)
	for command, want := range map[string]string{
		"submit --bash true":                       "the request uses the feature bash",
		"submit --start-in 1h true":                "the feature delay",
		"submit --keep 1h true":                    "the feature keep",
		"submit --limit db=1 true":                 "the feature limits",
		"submit --linger 1s true":                  "the feature linger",
		"submit --memory 1G,2G true":               "the feature memory_limits",
		"submit --retries 1 --retry-delay 1s true": "the feature retry_delay",
		"submit --weight 2 true":                   "the feature shares",
		"submit --resident cat ::: a":              "the feature resident",
		"submit --output out cp in out":            "files",
		"submit --stage --output out cp in out":    "stage",
		"run --output out cp in out":               "files",
		"schedule add nightly --cron @daily true":  "the feature schedules",
		"schedule list":                            "too old for the request ListSchedules",
		"schedule remove nightly":                  "too old for the request RemoveSchedule",
		"pause waiting":                            "the request uses the feature steering",
		"set waiting --retries 3":                  "the feature steering",
		"cancel waiting --index 2":                 "the feature steering",
		"retry waiting --index 2":                  "the feature steering",
		"usage waiting":                            "too old",
	} {
		refused := l.start(strings.Fields(command)...)
		assert.Positive(t, refused.status(), command)
		assert.Regexp(t, `\A.*`+want+`.*; upgrade Muster on every server\n\z`, refused.stderr(), command)
	}
	require.Len(t, l.workflows(), 1)
	require.Equal(t, before, l.jobs(waiting))

	// The release ignores these filters, so the client must apply them.
	l.muster("cancel", l.submit("--name", "other", "true"))
	for _, filter := range [][]string{{"--name", "oth*"}, {"--state", "cancelled"}} {
		listed := list[report.WorkflowJSON](l, append([]string{"status"}, filter...)...)
		require.Len(t, listed, 1, filter)
		require.Equal(t, "other", listed[0].Name)
	}
}

func TestTheFirstReleasesWorkerIsGivenNothingThatItWouldMisread(t *testing.T) {
	old, l := newLabs(t)
	l.startServer("a")
	old.startWorker("old", "2")
	if len(l.worker("old").Features) > 0 {
		t.Skip("the last release has features")
	}

	// The leader makes an ordinary assignment of these.
	require.Equal(t, "a b\n", l.muster("run", "--limit", "db=1", "--start-in", "10ms", "--bash", "words=(a b); echo ${words[@]}"))
	require.Contains(t, l.muster("usage", "last"), "a worker of the first release")

	l.write("in", "text")
	var ids []string
	for feature, command := range map[string]string{
		"linger": "--linger 1s true", "files": "--output out cp in out", "stage": "--stage --output staged cp in staged",
	} {
		id := l.submit(strings.Fields(command)...)
		ids = append(ids, id)
		l.until("why names the worker to upgrade", func() bool { return strings.Contains(l.muster("why", id), `upgrade Muster on worker "old"`) })
		require.Contains(t, l.muster("why", id), feature)
	}
	l.startWorker("new", "2")
	for _, id := range ids {
		old.muster("wait", id)
		jobs := old.jobs(id)
		require.Equal(t, []string{"succeeded"}, outcomes(jobs[0]))
		require.Equal(t, "new", jobs[0].Attempts[0].Worker)
	}
}

//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// lingering is a script that notes its own process id and its child's, and never ends.
const lingering = "sleep 600 & echo $! >> pids; echo $$ >> pids; wait"

type listedJob struct {
	Index int
	State string
}

func TestResumeAfterAKillRerunsNothingThatWasCommitted(t *testing.T) {
	b := newBench(t)
	const jobs = 2000
	// Job 1,000 holds the run in mid-batch, while the other slots go on.
	b.write("job.sh", `echo $1 >> "$(test -e killed && echo after || echo before)"
		if [ $1 = 1000 ] && ! [ -e killed ]; then `+lingering+`; fi`)
	args := []string{"run", "--dir", "state", "--resume", "-j", "3", "--array", "1-" + strconv.Itoa(jobs), "sh", "job.sh"}
	first := b.start(args...)
	pids := b.pids(2)
	first.signal(syscall.SIGKILL).exits(-1)
	b.until("the jobs' processes have ended", func() bool { return !anyAlive(pids) })
	b.write("killed", "")

	require.Contains(t, b.start("run", "--dir", "state", "true").exits(2).stderr.String(), "unfinished work")
	b.start("run", "--dir", "state", "--resume", "true").exits(2)
	committed := map[string]bool{}
	for _, job := range jsonLines[listedJob](t, b.muster("jobs", "1", "--dir", "state", "--json")) {
		if job.State == "succeeded" {
			committed[strconv.Itoa(job.Index)] = true
		}
	}
	require.NotEmpty(t, committed)

	b.muster(args...)
	for index := range strings.FieldsSeq(b.read("after")) {
		require.False(t, committed[index], "job %s ran again", index)
	}
	ran := map[string]bool{}
	for index := range strings.FieldsSeq(b.read("before") + b.read("after")) {
		ran[index] = true
	}
	require.Len(t, ran, jobs)
	require.Contains(t, b.muster("status", "1", "--dir", "state"), "2,000 jobs succeeded")
}

type byteCounter int64

func (c *byteCounter) Write(data []byte) (int, error) {
	*c += byteCounter(len(data))
	return len(data), nil
}

func TestLargeOutputTakesLittleMemory(t *testing.T) {
	b := newBench(t)
	const size = 192 << 20
	peak := func(bytes int) int64 {
		var printed byteCounter
		run := b.prepare("run", "-k", "--tag", "head", "-c", "{}", "/dev/zero", ":::", strconv.Itoa(bytes))
		run.Stdout = &printed
		usage := run.start().exits(0).ProcessState.SysUsage().(*syscall.Rusage)
		require.EqualValues(t, len(strconv.Itoa(bytes)+"\t")+bytes+len("\n"), printed)
		if runtime.GOOS == "darwin" {
			return int64(usage.Maxrss)
		}
		return int64(usage.Maxrss) << 10
	}
	require.Less(t, peak(size)-peak(1), int64(size/2))
}

func TestAwkwardItemsArriveUnchanged(t *testing.T) {
	b := newBench(t)
	items := []string{
		"two words", " padded ", `it's "quoted"`, "$(touch run)", "`touch run`", "; touch run", "line\nbreak\n", "{} {1} {{}}",
		"\xff\xfe not UTF-8", `back\slash\`, "*", "-n", "~", "", "日本語",
	}
	want := strings.Join(items, "\x00") + "\x00"
	b.write("items", want)
	for _, command := range [][]string{
		{"printf", `%s\0`, "{}"},
		{"--shell", `printf '%s\0' {}`},
		{"--shell", `printf '%s\0'`},
	} {
		run := append([]string{"run", "-k"}, command...)
		require.Equal(t, want, b.muster(append(append(run, ":::"), items...)...), command)
		require.Equal(t, want, b.muster(append(append([]string{"run", "-k", "-0"}, command...), "::::", "items")...), command)

		replay := b.prepare()
		replay.Path, replay.Args = "/bin/sh", []string{"sh"}
		replay.Stdin = strings.NewReader(b.muster(append(append([]string{"run", "--dry-run", "-0"}, command...), "::::", "items")...))
		require.Equal(t, want, replay.start().exits(0).stdout.String(), command)
	}
	require.NoFileExists(t, b.path("run"))
}

func TestASignalCancelsTheRunAndWaitsForItsJobs(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			b := newBench(t)
			run := b.start("run", "--dir", "state", "--shell", "echo so far; "+lingering)
			pids := b.pids(2)
			run.signal(signal).exits(130)
			require.False(t, anyAlive(pids))
			require.Equal(t, "so far\n", run.stdout.String())
			require.Contains(t, run.stderr.String(), "--resume")
			require.Contains(t, b.muster("status", "1", "--dir", "state", "--json"), `"state":"cancelled"`)
		})
	}
}

func TestASecondSignalExitsAtOnceAndLeavesNothing(t *testing.T) {
	b := newBench(t)
	run := b.startLogged("run.log", "run", "--kill-after", "1h", "--shell", "trap '' TERM; "+lingering)
	pids := b.pids(2)
	run.signal(syscall.SIGINT)
	b.until("it is stopping", func() bool { return strings.Contains(b.read("run.log"), "stopping") })
	run.signal(syscall.SIGINT).exits(130)
	b.until("the jobs' processes have ended", func() bool { return !anyAlive(pids) })
	left, err := os.ReadDir(b.path("tmp"))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestTheCancelFileStopsAWorkflowAndItsProcesses(t *testing.T) {
	b := newBench(t)
	node := b.startNode("127.0.0.1:0")
	b.muster("submit", "--dir", "node", "--cancel-file", "STOP", "--shell", lingering)
	pids := b.pids(2)
	wait := b.start("wait", "last", "--dir", "node")
	b.write("STOP", "")
	require.Contains(t, wait.exits(3).stderr.String(), "STOP")
	require.False(t, anyAlive(pids))
	require.Regexp(t, `Reason: .*STOP`, b.muster("status", "last", "--dir", "node"))
	node.signal(syscall.SIGTERM).exits(0)
}

func TestCtrlCOnlyDetachesLogs(t *testing.T) {
	b := newBench(t)
	node := b.startNode("127.0.0.1:0")
	b.muster("submit", "--dir", "node", "--shell", "printf 'half a line' >&2; sleep 600")
	logs := b.startLogged("followed", "logs", "-f", "last", "--dir", "node")
	b.until("the running job's output shows", func() bool { return b.read("followed") == "half a line" })
	logs.signal(syscall.SIGINT).exits(130)
	require.Contains(t, b.muster("status", "last", "--dir", "node"), "1 job running")
	node.signal(syscall.SIGTERM).exits(0)
}

func TestRunOutlastsARestartOfTheServer(t *testing.T) {
	b := newBench(t)
	node := b.startNode("127.0.0.1:0")
	address := jsonLines[struct{ Address string }](t, b.muster("servers", "--dir", "node", "--json"))[0].Address
	run := b.startLogged("run.log", "run", "--dir", "node", "--shell", "if [ -e restarted ]; then echo done; else "+lingering+"; fi")
	b.pids(2)
	b.until("the run is attached", func() bool { return strings.Contains(b.read("run.log"), "running as") })
	node.signal(syscall.SIGTERM).exits(0)

	b.write("restarted", "")
	node = b.startNode(address)
	require.Equal(t, "done\n", run.exits(0).stdout.String())
	node.signal(syscall.SIGTERM).exits(0)
	require.Contains(t, b.start("run", "--token", "node/client.token", "true").exits(4).stderr.String(), address)
}

func TestResumingSaysWhyAnExclusiveJobWaits(t *testing.T) {
	b := newBench(t)
	args := []string{"run", "--dir", "state", "--resume", "--exclusive", "--shell", lingering}
	first := b.start(args...)
	pids := b.pids(2)
	first.signal(syscall.SIGKILL).exits(-1)
	b.until("the job's processes have ended", func() bool { return !anyAlive(pids) })
	second := b.startLogged("run.log", args...)
	b.until("it explains", func() bool {
		return strings.Contains(b.read("run.log"), "1 exclusive job cannot start again until the lease")
	})
	second.signal(syscall.SIGKILL).exits(-1)
}

func TestRunShowsItselfInADashboardWhileItLasts(t *testing.T) {
	b := newBench(t)
	run := b.startLogged("run.log", "run", "--dashboard", "--name", "shown", "--shell", lingering)
	b.pids(2)
	var link []string
	b.until("it gives the address", func() bool {
		link = regexp.MustCompile(`dashboard: (http://127\.0\.0\.1:\d+/\w+/)#/workflows/1\n`).FindStringSubmatch(b.read("run.log"))
		return link != nil
	})
	get := func(path string) io.Reader {
		request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, link[1]+path, nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.Body
	}
	firstLine := func(body io.Reader) string {
		line, err := bufio.NewReader(body).ReadString('\n')
		require.NoError(t, err)
		return line
	}
	require.Equal(t, "<!doctype html>\n", firstLine(get("")))
	require.Regexp(t, `"name":"shown".*"state":"running".*nothing of it is kept`, firstLine(get("api/workflows/1")))
	ending := get("api/ending")
	run.signal(syscall.SIGINT)
	require.Regexp(t, `"state":"cancelled","reason":"interrupted"`, firstLine(ending))
	run.exits(130)
}

package campaign

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/cluster"
	"github.com/muster/muster/messages"
)

const heartbeatTimeout = 6 * time.Second

// A campaign must have tried every feature. Some show as the side loads run, and the others in what the jobs have noted.
var (
	seenInRounds = []string{"staged pipelines", "staged jobs reused", "pipelines reused in place", "steered workflows", "parents", "answers of warm programs"}
	seenInNotes  = []string{"scheduled jobs", "delayed jobs", "limits reached"}
)

func TestThePromisesHoldUnderRealFaults(t *testing.T) {
	if os.Getenv("MUSTER_FAULTS") == "" {
		t.Skip("set MUSTER_FAULTS to the number of faults; it needs root")
	}
	count, err := strconv.Atoi(os.Getenv("MUSTER_FAULTS"))
	require.NoError(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("MUSTER_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	wanted := allKinds
	if list := os.Getenv("MUSTER_KINDS"); list != "" {
		wanted = strings.Split(list, ",")
		require.Subset(t, allKinds, wanted)
	}
	dir := os.Getenv("MUSTER_CAMPAIGN_DIR")
	if dir == "" {
		runIsolated(t)
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(count)*15*time.Second+5*time.Minute)
	defer cancel()
	n := startCluster(t, dir)
	client, err := cluster.Connect(ctx, awaitToken(t, dir, "s3", "client"), cluster.Patience(2*time.Minute))
	require.NoError(t, err)
	defer func() { require.NoError(t, client.Close()) }()

	stop := load(ctx, client, seed, dir)
	seen := &tally{counts: map[string]int{}}
	c := &checker{T: t, ctx: ctx, client: client, outcomes: map[string]int{}, seen: seen}
	bulk := &bulkLoad{t: t, client: client}
	side := &sideLoads{t: t, client: client, dir: dir, seed: seed, seen: seen}
	staged := &stagedLoad{sideLoads: side}
	side.addSchedules(ctx)
	side.start(ctx, staged.run, side.editAndRunAgain, side.steer, side.raiseChildren, side.serveByPrograms)
	c.faults = inject(ctx, n, client, bulk, rand.New(rand.NewPCG(seed, 0)), wanted, count)
	kinds := recordFaults(t, dir, c.faults)
	c.stalls = n.stallsByWorker()
	// A short campaign can be over before every load has finished a round.
	assert.Eventually(t, func() bool { return t.Failed() || len(seen.missing(seenInRounds...)) == 0 }, hangLimit, 100*time.Millisecond)
	side.endRounds()
	all := stop()
	side.running.Wait()
	staged.checkSetbacks(c.faults)
	assert.NoError(t, staged.runOnceMore(ctx), "a staged pipeline after the faults")
	side.checkSchedules(ctx)
	bulk.running.Wait()
	assert.Eventually(t, func() bool { return leftovers(dir) == 0 }, time.Minute, 100*time.Millisecond, "something that a job started has outlived it")

	c.readDiary(dir)
	for _, told := range all {
		c.checkWorkflow(told)
	}
	assert.Empty(t, c.deeds, "jobs ran that no client submitted")
	_, err = messages.Call(ctx, client, &messages.GetWorkflowRequest{Workflow: &messages.WorkflowRef{Id: int64(len(all)+bulk.count) + side.workflows.Load() + 1}})
	assert.Error(t, err, "a submit made two workflows")
	c.checkExcesses()
	side.killAProgramsWorker(ctx, n)
	n.watchingOrphans.Wait()
	c.checkGuards(awaitToken(t, dir, "s1", "worker"))
	c.checkRecovery(n)

	for _, h := range n.hosts {
		log, err := os.ReadFile(h.log.Name())
		require.NoError(t, err)
		assert.False(t, bytes.Contains(log, []byte("panic")), "supervision hid a panic on %s", h.name)
	}
	t.Logf("%d faults %v; %d workflows; attempts %v; checked %v", len(c.faults), kinds, len(all), c.outcomes, seen.counts)
	assert.NotZero(t, c.outcomes["succeeded"])
	assert.Empty(t, seen.missing(slices.Concat(seenInRounds, seenInNotes)...), "these never occurred")
}

// recordFaults writes them to a file, and counts them by kind.
func recordFaults(t *testing.T, dir string, faults []*fault) (kinds map[string]int) {
	kinds, story := map[string]int{}, ""
	for _, f := range faults {
		kinds[f.kind]++
		story += fmt.Sprintln(f.start.Format(time.StampMilli), f.end.Format(time.StampMilli), f.kind, f.host.name, f.troubles)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "faults.log"), []byte(story), 0o600))
	return kinds
}

// runIsolated runs the test again with a network and mounts of its own, and keeps the files of one that fails.
func runIsolated(t *testing.T) {
	dir, err := os.MkdirTemp("", "muster-campaign-")
	require.NoError(t, err)
	for _, folder := range []string{"locks", "marks"} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, folder), 0o700))
	}
	require.NoError(t, os.Link(binary, filepath.Join(dir, "muster")))
	command := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	command.Env, command.SysProcAttr = append(os.Environ(), "MUSTER_CAMPAIGN_DIR="+dir), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	output, err := command.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err, "the logs, the faults and the jobs' diary are in %s", dir)
	require.NoError(t, os.RemoveAll(dir))
}

func awaitToken(t *testing.T, dir, server, kind string) string {
	var token []byte
	require.Eventually(t, func() bool {
		token, _ = os.ReadFile(filepath.Join(dir, server, kind+".token"))
		return token != nil
	}, time.Minute, 20*time.Millisecond)
	return string(token)
}

func startCluster(t *testing.T, dir string) *network {
	n, muster := newNetwork(t, dir), filepath.Join(dir, "muster")
	for _, name := range []string{"s1", "s2", "s3"} {
		args := []string{muster, "node", "--no-worker", "--dir", filepath.Join(dir, name)}
		if name == "s1" {
			args = append(args, "--heartbeat-interval", "500ms", "--heartbeat-timeout", heartbeatTimeout.String(), "--min-quality", "0")
		} else {
			args = append(args, "--join", filepath.Join(dir, "s1", "server.token"))
		}
		n.mountDisk(name)
		n.add(name, true, args...)
		awaitToken(t, dir, name, "server")
	}
	awaitToken(t, dir, "s3", "worker")
	token := filepath.Join(dir, "s3", "worker.token")
	for _, name := range []string{"w1", "w2"} {
		n.add(name, false, muster, "worker", "--name", name, "--cpus", strconv.Itoa(cpusEach), "--cache-dir", filepath.Join(dir, name+".cache"), "--join", token)
	}
	for _, name := range []string{"w3", "w4"} {
		n.add(name, false, os.Args[0], embedderCommand, name, token, filepath.Join(dir, name+".cache"))
	}
	return n
}

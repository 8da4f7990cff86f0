//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// standInSSH logs in to this machine, with a home that all hosts share. Before that it prints a banner, and runs the file
// HOST.rc if there is one.
const standInSSH = `#!/bin/sh
echo "$@" >> ssh.arguments
shift $(($# - 2))
echo $$ > "$1.pid"
printf 'Welcome to %s' "$1"
[ ! -e "$1.rc" ] || . "./$1.rc"
export HOME="$PWD/it's home"
exec sh -c "$2"
`

// ownMuster makes a host one of another platform that has muster installed, which also spares the test a copy.
const ownMuster = `PATH=$PWD/other:$PATH`

func newSSHBench(t *testing.T) bench {
	b := newBench(t)
	for path, script := range map[string]string{"bin/ssh": standInSSH, "other/uname": "#!/bin/sh\necho Plan9 mips\n"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(b.path(path)), 0o700))
		// A file that this process had open for writing could not be run while any fork of it still holds the descriptor.
		write := exec.CommandContext(t.Context(), "sh", "-c", `cat > "$0" && chmod +x "$0"`, b.path(path))
		write.Stdin = strings.NewReader(script)
		require.NoError(t, write.Run())
	}
	return b
}

// startWithSSH starts muster with the stand-in, and with its stderr in the file "said".
func (b bench) startWithSSH(args ...string) *process {
	said, err := os.Create(b.path("said"))
	require.NoError(b, err)
	defer func() { require.NoError(b, said.Close()) }()
	p := b.prepare(args...)
	p.Env = append(p.Env, "PATH="+b.path("bin")+":"+os.Getenv("PATH"))
	p.Stderr = said
	return p.start()
}

func (b bench) untilSaid(text string) {
	b.Helper()
	b.until("muster says "+text, func() bool { return strings.Contains(b.read("said"), text) })
}

func TestHostsThatShareAHomeGetOneCopyAndBothWork(t *testing.T) {
	b := newSSHBench(t)
	b.write("input", "sent\n")
	run := b.startWithSSH("run", "--ssh", "lab1,lab2", "--stage", "-j", "1", "--gang", "2", "--bash", `echo $MUSTER_WORKER $(cat input)`).exits(0)
	require.Contains(t, run.stdout.String(), "lab1 sent\n")
	require.Contains(t, run.stdout.String(), "lab2 sent\n")
	require.NotContains(t, b.read("ssh.arguments"), "muster1/")
	copies, err := os.ReadDir(b.path("it's home/.cache/muster/bin"))
	require.NoError(t, err)
	require.Len(t, copies, 1)
}

func TestHostsThatCannotBeUsedSayWhy(t *testing.T) {
	b := newSSHBench(t)
	b.write("down.rc", `echo 'ssh: connect to host down port 22: No route to host' >&2; exit 255`)
	b.write("locked.rc", `echo 'me@locked: Permission denied (password).' >&2; exit 255`)
	b.write("bare.rc", `PATH=$PWD/other:/usr/bin:/bin`)
	b.startWithSSH("run", "--ssh", "down,locked,bare", "--stage", "true").exits(4)
	require.Contains(t, b.read("said"), "down is out of reach: connect to host down port 22: No route to host\n")
	require.Contains(t, b.read("said"), "locked cannot be used: me@locked: Permission denied")
	require.Contains(t, b.read("said"), "bare cannot be used: it is plan9/mips and this muster is for ")

	b.startWithSSH("run", "--ssh", "lab1", "--cwd", "missing", "true").exits(4)
	require.Contains(t, b.read("said"), "missing; add --stage")
}

func TestSSHIsRefusedBesideAClusterOrWithOddHosts(t *testing.T) {
	b := newSSHBench(t)
	for line, advice := range map[string]string{
		"run --ssh lab1 --token file true": "use muster pool ssh",
		"run --ssh lab1 --local true":      "--ssh lab1,:",
		"run --ssh=-v true":                "~/.ssh/config",
		"pool ssh":                         "needs the hosts",
		"pool ssh :":                       "start muster worker here",
		"pool ssh --cpus 0 lab1":           "above zero",
	} {
		b.startWithSSH(strings.Fields(line)...).exits(2)
		require.Contains(t, b.read("said"), advice)
	}
	require.NoFileExists(t, b.path("ssh.arguments"))
}

func TestAPoolBringsBackAHostThatDropsOutAndHandsItsJobsBack(t *testing.T) {
	b := newSSHBench(t)
	b.write("lab1.rc", ownMuster)
	node := b.startNode("127.0.0.1:0")
	pool := b.startWithSSH("pool", "ssh", "--dir", "node", "--label", "via=ssh", "3/lab1")
	b.untilSaid("lab1 has joined")
	require.Regexp(t, `lab1-\w+ .*0/3 .*via=ssh`, b.muster("workers", "--dir", "node"))
	b.muster("submit", "--dir", "node", "--where", "via=ssh", "--shell", lingering)
	first := b.pids(2)

	require.NoError(t, exec.CommandContext(t.Context(), "sh", "-c", "kill -9 "+b.read("lab1.pid")).Run())
	b.untilSaid("lab1 dropped out")
	both := b.pids(4)
	require.False(t, anyAlive(first))

	b.muster("tokens", "rotate", "worker", "--dir", "node")
	all := b.pids(6)
	require.False(t, anyAlive(both))

	pool.signal(syscall.SIGTERM).exits(0)
	require.False(t, anyAlive(all))
	require.Contains(t, b.muster("status", "last", "--dir", "node"), "1 job waiting")
	node.signal(syscall.SIGTERM).exits(0)
}

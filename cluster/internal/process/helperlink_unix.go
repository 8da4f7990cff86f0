//go:build unix

package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// CanConnect says that a [Spec] may have Connect.
const CanConnect = true

type connector = func() ([ConnectedFiles]*os.File, error)

// helperLink is the host's end of one helper.
type helperLink struct {
	cmd       *exec.Cmd
	requests  hostPipe
	reports   hostPipe
	inbox     frameBuffer
	request   []byte // request is kept between commands to save allocating it.
	group     int    // group is the running command's process group, if the helper has reported it.
	idleSince time.Time
	ready     bool
	// bootWords is what the helper wrote before it was ready.
	bootWords []byte
}

// startHelper starts a helper for any command or, if connect is set, for that command alone.
func startHelper(env []string, connect connector) (*helperLink, error) {
	var connected []*os.File
	if connect != nil {
		files, err := connect()
		if err != nil {
			return nil, fmt.Errorf("cannot make the program's pipes: %w", err)
		}
		connected = files[:]
		defer closeFiles(connected...)
	}
	h := &helperLink{}
	if err := h.spawn(connected); err != nil {
		return nil, fmt.Errorf("cannot start a helper process: %w", err)
	}
	// This goes out with the first request, so nothing waits here for the helper to boot.
	h.request = appendFrame(nil, frameBaseEnv, appendStrings(nil, env...))
	if connect != nil {
		h.request = appendFrame(h.request, frameConnected, nil)
	}
	return h, nil
}

func (h *helperLink) spawn(connected []*os.File) error {
	program, err := ownExecutable()
	if err != nil {
		return err
	}
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	defer closeFiles(theirRequests)
	reports, theirReports, err := os.Pipe()
	if err != nil {
		closeFiles(requests)
		return err
	}
	defer closeFiles(theirReports)

	h.requests = hostPipe{requests}
	h.reports = hostPipe{reports}
	h.cmd = &exec.Cmd{
		Path:       program,
		Args:       []string{helperName},
		Env:        append(os.Environ(), helperVariable+"=1", "GOMAXPROCS=1"),
		Stderr:     theirReports,
		ExtraFiles: append([]*os.File{theirRequests, theirReports, os.Stderr}, connected...),
		// In a session of its own it is out of reach of the terminal, and of signals to the host's group.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := h.cmd.Start(); err != nil {
		closeFiles(requests, reports)
		return err
	}
	return nil
}

// begin asks for a command. If it fails, the command has not started.
func (h *helperLink) begin(spec Spec, p *Process) error {
	h.group = 0
	if err := h.awaitReady(); err != nil {
		return err
	}
	for piece := range slices.Chunk(spec.Stdin, chunkSize) {
		h.request = appendFrame(h.request, frameStdin, piece)
		if err := h.flush(); err != nil {
			return err
		}
	}
	start := len(h.request)
	b := appendSpec(beginFrame(h.request, frameStart), spec)
	h.request = endFrame(appendOrders(b, p.currentOrders()), start)
	return h.flush()
}

func (h *helperLink) flush() error {
	err := h.requests.write(h.request)
	h.request = h.request[:0]
	return err
}

func (h *helperLink) sendOrders(o orders) {
	h.request = appendFrame(h.request, frameOrders, appendOrders(nil, o))
	_ = h.flush() // If the helper is dead, follow reports that.
}

// follow copies the command's output until it ends. An error means that the helper is dead.
func (h *helperLink) follow(spec Spec, p *Process) (exit Exit, reusable bool, err error) {
	for {
		kind, body, ok := h.inbox.next()
		if !ok {
			if _, err := h.inbox.fill(h.reports.read); err != nil {
				return Exit{}, false, err
			}
			continue
		}
		f := fields(body)
		switch kind {
		case frameGroup:
			h.group = int(f.int())
		case frameStdout:
			spec.Stdout = writeOrDrop(spec.Stdout, body)
		case frameStderr:
			spec.Stderr = writeOrDrop(spec.Stderr, body)
		case frameUsage:
			p.noteUsage(f.usage())
		case frameMeasure:
			p.noteMeasure(f.usage())
		case frameExit:
			return f.exit(), f.bool(), nil
		}
	}
}

// writeOrDrop returns the writer to use next time: nil once it has failed.
func writeOrDrop(w io.Writer, data []byte) io.Writer {
	if w == nil {
		return nil
	}
	if _, err := w.Write(data); err != nil {
		return nil
	}
	return w
}

// hangUp looks to the helper like the host's death: it kills its command, reports that, and exits. Unlike the other
// methods it may be called from any goroutine.
func (h *helperLink) hangUp() {
	closeFiles(h.requests.file)
	_ = h.cmd.Process.Signal(syscall.SIGCONT) // in case someone has stopped it
}

// end waits for a helper that runs no command to exit.
func (h *helperLink) end() {
	h.hangUp()
	closeFiles(h.reports.file)
	_ = h.cmd.Wait() // it has nothing left to report
}

// bury kills what it can find of a dead helper's command, and says how the helper died.
func (h *helperLink) bury() error {
	// Kill before reaping. Until the helper is reaped, its process id, which is also its session's id, cannot be
	// reused by an unrelated process.
	killAbandoned(h.cmd.Process.Pid, h.group)
	h.end()
	death := fmt.Errorf("the command's helper process died (%s)", h.cmd.ProcessState)
	if !h.ready {
		return explainBoot(death, h.bootWords)
	}
	return death
}

// wasAskedToEnd reports whether a reaped helper was killed by HUP, INT or TERM, which can happen only before it has
// finished booting.
func (h *helperLink) wasAskedToEnd() bool {
	status, _ := h.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return status.Signaled() && slices.Contains(endingSignals, os.Signal(status.Signal()))
}

// closeFiles is for files with nothing to flush, where a failure to close loses nothing.
func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

package terminal

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	eraseLine = "\r\x1b[K"
	// pipeLag is how long a program that reads our stdout is given to print to the terminal that it
	// shares with the status line.
	pipeLag = 500 * time.Millisecond
)

// Console is stdout and stderr, with one status line below whatever is written to them. Any
// goroutine may use it.
type Console struct {
	Stdout, Stderr io.Writer
	// Interactive says that stderr is a terminal.
	Interactive bool
	// StdoutIsTerminal says that a person reads stdout.
	StdoutIsTerminal bool
	// NoWarnings silences [Console.Warn].
	NoWarnings bool

	stderr *os.File
	colour bool

	mu        sync.Mutex
	drawn     bool
	midLine   bool
	holdUntil time.Time
	warned    map[string]bool
}

// NewConsole wraps the process's streams.
func NewConsole(stdout, stderr *os.File) *Console {
	c := &Console{
		stderr:           stderr,
		warned:           map[string]bool{},
		Interactive:      term.IsTerminal(int(stderr.Fd())) && os.Getenv("TERM") != "dumb",
		StdoutIsTerminal: term.IsTerminal(int(stdout.Fd())),
	}
	c.colour = c.Interactive && os.Getenv("NO_COLOR") == ""
	c.Stdout, c.Stderr = stdout, &stream{console: c, file: stderr}
	if info, err := stdout.Stat(); c.Interactive && c.StdoutIsTerminal {
		c.Stdout = &stream{console: c, file: stdout}
	} else if c.Interactive && err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
		c.Stdout = &stream{console: c, file: stdout, piped: true}
	}
	return c
}

// stream is an output that may end up on the status line's terminal.
type stream struct {
	console *Console
	file    *os.File
	piped   bool
}

func (s *stream) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	c := s.console
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	c.midLine = data[len(data)-1] != '\n'
	if s.piped {
		// A pipe can block for as long as its reader likes, and messages must get past it.
		c.holdUntil = time.Now().Add(365 * 24 * time.Hour)
		c.mu.Unlock()
		defer func() {
			c.mu.Lock()
			c.holdUntil = time.Now().Add(pipeLag)
		}()
	}
	return s.file.Write(data)
}

// Say tells the user something, on stderr and under the program's name.
func (c *Console) Say(format string, args ...any) {
	c.Print("muster: " + Lines(fmt.Sprintf(format, args...)) + "\n")
}

// Print writes whole lines to stderr as they are, after ending any line that a job left open.
func (c *Console) Print(lines string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	if c.midLine {
		lines, c.midLine = "\n"+lines, false
	}
	c.write(lines)
}

// Colour is an ANSI foreground colour.
type Colour int

// The colours in use.
const (
	Red    Colour = 31
	Green  Colour = 32
	Yellow Colour = 33
)

// Paint colours text that is bound for stderr, where colour is wanted.
func (c *Console) Paint(colour Colour, text string) string {
	if !c.colour || text == "" {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
}

// showStatus draws the status line, unless that would spoil a line of output.
func (c *Console) showStatus(render func(width int) string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.midLine || time.Now().Before(c.holdUntil) {
		return
	}
	width, _, err := term.GetSize(int(c.stderr.Fd()))
	if err != nil || width <= 0 {
		width = 80
	}
	// The last two columns are left for the terminal's echo of ^C, which would wrap the line.
	c.write("\r" + render(width-3) + "\x1b[K")
	c.drawn = true
}

// HideStatus removes the status line until it is next drawn.
func (c *Console) HideStatus() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
}

// Leave removes the status line for good, as the program exits. It keeps the lock, so that nothing is drawn again, and
// it does not wait for a write that is stuck.
func (c *Console) Leave() {
	if c.mu.TryLock() {
		c.erase()
	}
}

func (c *Console) erase() {
	if c.drawn {
		c.write(eraseLine)
		c.drawn = false
	}
}

// write drops the error, since stderr is where it would be reported.
func (c *Console) write(text string) { _, _ = c.stderr.WriteString(text) }

// Warn says each warning once, on a line of its own. They may quote names and items. The user can turn warnings off, so
// a failure or a loss of output is told with [Console.Say].
func (c *Console) Warn(warnings ...string) {
	if c.NoWarnings {
		return
	}
	for _, warning := range warnings {
		if c.noteWarning(warning) {
			c.Say("warning: %s", Text(warning))
		}
	}
}

func (c *Console) noteWarning(warning string) (isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isNew = !c.warned[warning]
	c.warned[warning] = true
	return isNew
}

package target

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/muster/muster/cmd/muster/internal/exit"
	"github.com/muster/muster/cmd/muster/internal/flagtypes"
	"github.com/muster/muster/cmd/muster/internal/terminal"
)

// The environment variables that stand in for flags.
const (
	TokenVariable = "MUSTER_TOKEN"
	DirVariable   = "MUSTER_DIR"
)

// ErrNoDefaultDir says that nothing named a directory, and the user has no home.
var ErrNoDefaultDir = errors.New("there is no default directory")

// Flags are the flags of every client command.
type Flags struct {
	TokenFile, Dir string
	Servers        []string
	// AboutWorkflows is set by the commands that look at or steer earlier work, which may be a project's private run.
	AboutWorkflows bool
}

// Register adds the flags to a command.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flagtypes.Define(flags, "token", "", "reach the cluster whose client token is in `FILE`", flagtypes.Word, flagtypes.Into(&f.TokenFile))
	flagtypes.Define(flags, "dir", "", "the state is in `DIR`: that of a node, or of a run on this machine", flagtypes.Word, flagtypes.Into(&f.Dir))
	RegisterServers(flags, &f.Servers)
}

// RegisterServers adds --server, which a worker has too.
func RegisterServers(flags *pflag.FlagSet, servers *[]string) {
	flagtypes.Define(flags, "server", "", "use these `ADDR,...` in place of the token's addresses", flagtypes.Word,
		func(list string) { *servers = append(*servers, strings.Split(list, ",")...) })
}

// Words gives the flags again, for a command that is suggested to the user.
func (f *Flags) Words() []string {
	var words []string
	if f.TokenFile != "" {
		words = append(words, "--token", f.TokenFile)
	} else if f.Dir != "" {
		words = append(words, "--dir", f.Dir)
	}
	for _, server := range f.Servers {
		words = append(words, "--server", server)
	}
	return words
}

// Suggest spells out a command that finds the same cluster.
func (f *Flags) Suggest(words ...string) string {
	return terminal.Text(terminal.ShellLine(append(append([]string{"muster"}, words...), f.Words()...)...))
}

// DefaultDir is the directory to use when no flag names one.
func DefaultDir() (string, error) {
	if dir := os.Getenv(DirVariable); dir != "" {
		return dir, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "muster"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", exit.Usage.Errorf("%w, since %w; give --dir", ErrNoDefaultDir, err)
	}
	return filepath.Join(home, ".local", "state", "muster"), nil
}

// Find applies the order of precedence: --token, --dir, MUSTER_TOKEN, MUSTER_DIR, the default directory.
func (f *Flags) Find() (*Target, error) {
	if f.AboutWorkflows && f.TokenFile == "" && len(f.Servers) == 0 {
		return f.findOrProject()
	}
	return f.findNamed()
}

func (f *Flags) findNamed() (*Target, error) {
	t := &Target{servers: f.Servers}
	var err error
	switch variable := os.Getenv(TokenVariable); {
	case f.TokenFile != "":
		t.token, err = ReadToken("--token", f.TokenFile)
		t.Origin = f.TokenFile
		return t, err
	case f.Dir != "":
		return inDirectory(f.Dir, f.Servers)
	case variable != "":
		t.token, t.Origin = variable, TokenVariable
		return t, nil
	}
	dir, err := DefaultDir()
	if err != nil {
		return nil, err
	}
	return inDirectory(dir, f.Servers)
}

func inDirectory(dir string, servers []string) (t *Target, err error) {
	t = &Target{Dir: dir, Origin: filepath.Join(dir, "client.token"), servers: servers}
	if _, err = os.Stat(t.Origin); err != nil {
		return t, nil
	}
	t.token, err = ReadToken("the directory's token", t.Origin)
	return t, err
}

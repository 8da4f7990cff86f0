package sshpool

import (
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
)

//go:embed install.sh
var installScript string

// program is this process's executable. It is held open, so that an upgrade of its file changes nothing for a pool that runs.
type program struct {
	file   *os.File
	size   int64
	digest string
}

func openProgram() (*program, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &program{file: file, size: size, digest: fmt.Sprintf("%x", hash.Sum(nil))}, nil
}

func (p *program) identity() string { return protocol + " " + p.digest }

// Identity is what this program says of itself on a host: the protocol that it speaks, and the hash of its file.
func Identity() (string, error) {
	self, err := openProgram()
	if err != nil {
		return "", err
	}
	return self.identity(), self.file.Close()
}

// install leaves the shell with a muster that it can start: a copy of this one if that runs there, and else the host's own.
func (s *session) install(self *program, platform string, copying func()) error {
	own := runtime.GOOS + "/" + runtime.GOARCH
	obstacle := fmt.Sprintf("it is %s and this muster is for %s", platform, own)
	if platform == own {
		verdict, detail, err := s.call("find_copy", self.digest[:24], self.identity())
		if verdict == "missing" {
			copying()
			verdict, detail, err = s.sendCopy(self)
		}
		if err != nil || verdict == "ready" {
			return err
		}
		obstacle = fmt.Sprintf("a copy of this muster does not run there (%s)", detail)
	}
	verdict, identity, err := s.call("find_own")
	switch {
	case err != nil:
		return err
	case verdict == "missing":
		return refusal{fmt.Errorf("%s; install a muster for it there, on the PATH or in ~/.local/bin", obstacle)}
	case !strings.HasPrefix(identity, protocol+" "):
		return refusal{fmt.Errorf("%s, and its own muster cannot be started over ssh by this one; install this release there", obstacle)}
	}
	return nil
}

func (s *session) sendCopy(self *program) (verdict, detail string, err error) {
	if _, _, err := s.call("receive_copy", strconv.FormatInt(self.size, 10)); err != nil {
		return "", "", err
	}
	if _, err := io.Copy(s, io.NewSectionReader(self.file, 0, self.size)); err != nil {
		return "", "", err
	}
	return s.answer()
}

// checkDisk refuses a host on which jobs that are not staged would lack their folder, or would leave their outputs.
func (s *session) checkDisk(folder, shared string) error {
	if folder != "" {
		if err := s.require(folder, "it has no folder "+folder); err != nil {
			return err
		}
	}
	if shared == "" {
		return nil
	}
	// The name is new each time, because NFS remembers for a while that a name was missing.
	mark := filepath.Join(shared, "ssh-"+rand.Text())
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		return refusal{err}
	}
	defer func() { _ = os.Remove(mark) }()
	return s.require(mark, "its "+folder+" is not this machine's, so the outputs would stay there")
}

func (s *session) require(path, otherwise string) error {
	seen, _, err := s.call("sees", path)
	if err == nil && seen != "yes" {
		return refusal{fmt.Errorf("%s; add --stage to send the files with the jobs", otherwise)}
	}
	return err
}

// call runs a function of the script, and gives the first word of its answer and the rest.
func (s *session) call(words ...string) (verdict, detail string, err error) {
	if _, err := io.WriteString(s, terminal.ShellLine(words...)+"\n"); err != nil {
		return "", "", err
	}
	return s.answer()
}

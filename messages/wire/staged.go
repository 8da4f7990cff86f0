package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/muster/muster/messages"
)

// StagedCwd stands for a staged job's working directory in its environment, until the executor has made that. No variable can
// hold it otherwise.
const StagedCwd = "\x00"

// LargeResult is the path of the output that holds the result of a staged, resident job, if that is over the limit for a value.
const LargeResult = ".muster-result"

// Hash names a stored file. It is the SHA-256 of its content.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// ParseHash refuses bytes of the wrong length.
func ParseHash(raw []byte) (Hash, error) {
	if len(raw) != len(Hash{}) {
		return Hash{}, messages.Refuse(messages.Refusal_CODE_INVALID, "a file's hash has %d bytes, and must have the 32 of SHA-256", len(raw))
	}
	return Hash(raw), nil
}

// IsFolder reports whether the path of an input, an output or a staged file names a folder.
func IsFolder(path string) bool { return strings.HasSuffix(path, "/") }

// ByPath is the order of every list of staged files.
func ByPath(a, b *messages.StagedFile) int { return strings.Compare(a.GetPath(), b.GetPath()) }

// StagedColumns gives the columns of a workflow's staged_files.
func StagedColumns() []string { return []string{"path", "hash", "size", "executable"} }

// AppendStagedRow adds a file or an empty folder to the values of a workflow's staged_files.
func AppendStagedRow(values []string, file *messages.StagedFile) []string {
	if IsFolder(file.Path) {
		return append(values, file.Path, "", "", "")
	}
	executable := ""
	if file.Executable {
		executable = "x"
	}
	return append(values, file.Path, hex.EncodeToString(file.Hash), strconv.FormatInt(file.Size, 10), executable)
}

// ParseStagedRow undoes [AppendStagedRow] for one row, and checks it.
func ParseStagedRow(row []string) (*messages.StagedFile, error) {
	file := &messages.StagedFile{Path: row[0], Executable: row[3] == "x"}
	if !IsStagedPath(file.Path) {
		return nil, fmt.Errorf("%.256q is not a clean path within the workflow's folder", file.Path)
	}
	if IsFolder(file.Path) {
		return &messages.StagedFile{Path: file.Path}, nil
	}
	var err error
	if file.Hash, err = hex.DecodeString(row[1]); err != nil || len(file.Hash) != len(Hash{}) {
		return nil, fmt.Errorf("the hash of %.256q is not a SHA-256 in hexadecimal", file.Path)
	}
	if file.Size, err = strconv.ParseInt(row[2], 10, 64); err != nil || file.Size < 0 || file.Size > messages.MaxFileSize {
		return nil, fmt.Errorf("the size of %.256q is not from 0 to the limit of %d GiB", file.Path, int64(messages.MaxFileSize)>>30)
	}
	return file, nil
}

// IsStagedPath reports whether a path is clean, and names something within a workflow's folder.
func IsStagedPath(path string) bool {
	// File names need not be UTF-8, which fs.ValidPath asks of them.
	name := strings.ToValidUTF8(strings.TrimSuffix(path, "/"), "?")
	return name != "." && fs.ValidPath(name) && !strings.Contains(name, "\x00")
}

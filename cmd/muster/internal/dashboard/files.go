package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/terminal"
	"github.com/muster/muster/messages"
)

const (
	maxFiles = 200
	// filePiece is how many bytes of a download are held at once.
	filePiece = 1 << 20
)

// fileList is the first of a job's inputs or outputs.
type fileList struct {
	Files []file `json:"files"`
	More  bool   `json:"more"`
}

// file has a hash if the cluster stores it.
type file struct {
	Path string `json:"path"`
	Hash string `json:"hash"`
	Size int64  `json:"size"`
	Link string `json:"link"`
}

// listFiles gives the stored files if there are any, and otherwise the declared paths.
func listFiles(declared []string, stored []*messages.StagedFile) fileList {
	list := fileList{Files: []file{}, More: cmp.Or(len(stored), len(declared)) > maxFiles}
	for _, f := range stored[:min(len(stored), maxFiles)] {
		list.Files = append(list.Files, file{terminal.Text(f.Path), hex.EncodeToString(f.Hash), f.Size, terminal.Text(f.Link)})
	}
	if len(stored) == 0 {
		for _, name := range declared[:min(len(declared), maxFiles)] {
			list.Files = append(list.Files, file{Path: terminal.Text(name)})
		}
	}
	return list
}

// download makes a handler that sends what write writes as a file, which a browser saves and never shows. The page gives
// the name.
func (a *api) download(write func(context.Context, call, io.Writer) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := &watchedWriter{Writer: w}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": fileName(r.URL.Query().Get("name"))}))
		err := a.source(r.Context(), func(client messages.Client, stopped bool) error {
			return write(r.Context(), a.newCall(r, client, stopped), body)
		})
		if err != nil && body.started {
			// A broken connection is the only way left to say that the file is not whole.
			panic(http.ErrAbortHandler)
		} else if err != nil {
			w.Header().Del("Content-Disposition")
			http.Error(w, explain(err), statusOf(err))
		}
	}
}

type watchedWriter struct {
	io.Writer
	started bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.started = true
	return w.Writer.Write(data)
}

// fileName makes a name that any file system takes. It keeps the end, which has the job's number or the file's type.
func fileName(wanted string) string {
	const mostCharacters = 60 // At four bytes each, that is within the usual limit of 255.
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, terminal.Text(path.Base(cmp.Or(wanted, "download"))))
	return terminal.ShortenMiddle(name, mostCharacters)
}

// writeFile writes a stored file. It holds back the last piece until the whole has matched its hash.
func writeFile(ctx context.Context, c call, out io.Writer) error {
	hash, err := hex.DecodeString(c.query.Get("hash"))
	if err != nil || len(hash) != sha256.Size {
		return messages.Refuse(messages.Refusal_CODE_INVALID, "the address does not name a stored file")
	}
	sum := sha256.New()
	for at := (&messages.FilePosition{Hash: hash}); ; {
		piece, err := readPiece(ctx, c, at)
		if err != nil {
			return err
		}
		sum.Write(piece.Data)
		at.Offset += int64(len(piece.Data))
		isLast := at.Offset >= piece.Size || len(piece.Data) == 0
		if isLast && !bytes.Equal(sum.Sum(nil), hash) {
			// This makes the server check its copy, and fetch a sound one if another server has it.
			_, _ = readPiece(ctx, c, &messages.FilePosition{Hash: hash, Mismatch: true})
			return messages.Refuse(messages.Refusal_CODE_DATA_LOSS, "the stored file is damaged; try again, as another server may have a sound copy")
		}
		if _, err := out.Write(piece.Data); err != nil || isLast {
			return err
		}
	}
}

func readPiece(ctx context.Context, c call, at *messages.FilePosition) (*messages.FilePiece, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadPatience)
	defer cancel()
	response, err := messages.Call(ctx, c, &messages.ReadFilesRequest{Files: []*messages.FilePosition{at}, MaxBytes: filePiece})
	if err != nil {
		return nil, err
	}
	if len(response.Pieces) == 0 {
		return nil, messages.Refuse(messages.Refusal_CODE_NOT_FOUND, "the file is no longer stored")
	}
	return response.Pieces[0], nil
}

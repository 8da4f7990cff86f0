package target

import (
	"path/filepath"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/exit"
)

// tokenParts gives a token's kind and the fingerprint of its cluster, or nothing for what is not a token.
func tokenParts(token string) (kind, fingerprint string) {
	// An editor may have saved the file as UTF-16.
	parts := strings.Split(strings.ReplaceAll(token, "\x00", ""), "/")
	if len(parts) != 5 {
		return "", ""
	}
	return parts[1], parts[3]
}

// Fingerprint tells the target's cluster from all others, and is no secret.
func (t *Target) Fingerprint() string {
	_, fingerprint := tokenParts(t.token)
	return fingerprint
}

// WorkerToken reads the token with which workers join the target's cluster. It is in the file that --join names or, if that is
// empty, beside the client's token.
func (t *Target) WorkerToken(join string) (string, error) {
	flag := "--join"
	if join == "" && t.Origin == TokenVariable {
		return "", exit.Usage.Errorf("the workers need a token too; give --join FILE, with a copy of worker.token from a server's directory")
	} else if join == "" {
		join = filepath.Join(filepath.Dir(t.Origin), "worker.token")
		flag = "the workers need a token too, and there is no --join FILE"
	}
	token, err := readWorkerToken(flag, join)
	if _, fingerprint := tokenParts(token); err == nil && fingerprint != t.Fingerprint() {
		return "", exit.Usage.Errorf("%s is of another cluster than %s; give --join FILE, with that cluster's worker.token", join, t.Origin)
	}
	return token, err
}

// readWorkerToken refuses any other kind of token, which would let the workers do more than run jobs.
func readWorkerToken(flag, path string) (string, error) {
	token, err := ReadToken(flag, path)
	if kind, _ := tokenParts(token); err == nil && kind != "worker" {
		return "", exit.Usage.Errorf("%s is not a worker's token; give --join FILE, with a copy of worker.token from a server's directory", path)
	}
	return token, err
}

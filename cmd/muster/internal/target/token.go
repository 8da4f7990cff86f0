package target

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/muster/muster/cmd/muster/internal/exit"
)

// longestTokenFile is more than any token, and keeps a wrong path from being read whole.
const longestTokenFile = 16 << 10

// tokenPrefix is how the text of every token starts.
const tokenPrefix = "muster1/"

func tokenPattern() *regexp.Regexp {
	return regexp.MustCompile(tokenPrefix + `(client|worker|server)/[^\s"']*`)
}

// HoldsToken reports whether a token's text stands anywhere in text.
func HoldsToken(text string) bool {
	return strings.Contains(text, tokenPrefix) && tokenPattern().MatchString(text)
}

// namesSeveralServers reports whether a token has more than one address. It relies on commas appearing in a
// token only between its addresses.
func namesSeveralServers(token string) bool { return strings.Contains(token, ",") }

// Redact takes the tokens out of a message that may quote the command line.
func Redact(message string) string {
	if !HoldsToken(message) {
		return message
	}
	return tokenPattern().ReplaceAllString(message, "[a token]")
}

// ReadToken gives the text of the token file that a flag names.
func ReadToken(flag, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil && HoldsToken(path) {
		return "", exit.Usage.Errorf("%s takes the path of a token file, not the token itself, "+
			"because other users can read a command's arguments", flag)
	} else if err != nil {
		return "", exit.Usage.Errorf("%s: %w; a server writes its token files into its directory", flag, err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, longestTokenFile))
	if err == nil && strings.TrimSpace(string(text)) == "" {
		err = fmt.Errorf("%s is empty; copy it again from a server's directory", path)
	}
	if err != nil {
		return "", exit.Usage.Errorf("%s: %w", flag, err)
	}
	return string(text), nil
}

// OfToken leads to the cluster of a token's text. The origin says where that comes from, for people.
func OfToken(text, origin string) *Target { return &Target{token: text, Origin: origin} }

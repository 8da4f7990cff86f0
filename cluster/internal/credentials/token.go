// Package credentials holds a cluster's certificate authority and its three tokens.
//
// A token proves its holder to a server by its secret, and the server to its holder by the fingerprint of the
// authority. Servers prove themselves to each other with certificates, so replacing a secret does not part them.
package credentials

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// Kind is what a token's holder may do.
type Kind string

// The kinds of token.
const (
	// Client may use the API.
	Client Kind = "client"
	// Worker may only run jobs, and act for those on their own children.
	Worker Kind = "worker"
	// Server may do both, and join as a server.
	Server Kind = "server"
	// AnyKind is no kind of token. It is what a call needs if every token may make it.
	AnyKind Kind = "any"
)

const (
	tokenFormat  = "muster1"
	secretSize   = 32
	maxTokenSize = 8 << 10
)

func kinds() []Kind { return []Kind{Client, Worker, Server} }

// Permit says why a holder of this kind may not do what needs the other kind, or returns nil.
func (k Kind) Permit(needed Kind) error {
	if k == needed || k == Server || needed == AnyKind {
		return nil
	}
	deed := "join as a server"
	switch needed {
	case Client:
		deed = "submit, read or steer work"
	case Worker:
		deed = "join as a worker"
	}
	return fmt.Errorf("a %s token cannot %s; use %s.token from a server's directory", k, deed, needed)
}

// Fingerprint is the SHA-256 of an authority's certificate. It identifies the cluster.
type Fingerprint [sha256.Size]byte

// Token is a way into a cluster. Its text is "muster1/KIND/ADDRESS,.../FINGERPRINT/SECRET".
type Token struct {
	Kind      Kind
	Addresses []string
	Authority Fingerprint
	secret    [secretSize]byte
}

// Text is the token with its secret, on one line that can stand in an HTTP header.
func (t Token) Text() string {
	return fmt.Sprintf("%s/%s/%s/%x/%x", tokenFormat, t.Kind, strings.Join(t.Addresses, ","), t.Authority, t.secret)
}

// Format leaves the secret out, whatever the verb.
func (t Token) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "%s token for %s", t.Kind, strings.Join(t.Addresses, ","))
}

// ParseToken parses a token, tolerating the white space and encodings that editors and shells add. Its errors never
// quote the text, which is secret.
func ParseToken(text string) (Token, error) {
	if len(text) > maxTokenSize {
		return Token{}, notToken("it is too long")
	}
	// A token is ASCII, so removing byte order marks and NULs turns its UTF-16 form into UTF-8.
	text = strings.NewReplacer("\xef\xbb\xbf", "", "\xff\xfe", "", "\xfe\xff", "", "\x00", "").Replace(text)
	text = strings.TrimSpace(text)
	if text == "" {
		return Token{}, errors.New("no token was given; a server writes client.token, worker.token and server.token into its directory")
	}
	parts := strings.Split(text, "/")
	if parts[0] != tokenFormat {
		return Token{}, notToken("it does not start with " + tokenFormat + "/")
	}
	if len(parts) != 5 {
		return Token{}, notToken("it is cut short or has something added")
	}
	token := Token{Kind: Kind(parts[1]), Addresses: strings.Split(parts[2], ",")}
	if !slices.Contains(kinds(), token.Kind) {
		return Token{}, notToken("its kind is not client, worker or server")
	}
	for _, address := range token.Addresses {
		if CheckAddress(address) != nil {
			return Token{}, notToken("one of its addresses is not HOST:PORT")
		}
	}
	if !decodeHex(token.Authority[:], parts[3]) || !decodeHex(token.secret[:], parts[4]) {
		return Token{}, notToken("it is cut short or damaged")
	}
	return token, nil
}

func notToken(why string) error {
	return fmt.Errorf("this is not a Muster token: %s; give the whole content of a .token file from a server's directory", why)
}

func decodeHex(into []byte, text string) bool {
	if len(text) != hex.EncodedLen(len(into)) {
		return false
	}
	_, err := hex.Decode(into, []byte(text))
	return err == nil
}

// CheckAddress refuses what cannot be dialled, or cannot stand in a token.
func CheckAddress(address string) error {
	if HoldsToken(address) {
		return errors.New("a token was given in place of a server's address")
	}
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	odd := strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r > '~' || r == '/' || r == ',' })
	if err != nil || portErr != nil || host == "" || number == 0 || odd {
		return fmt.Errorf("%.100q is not a server's address; write it as HOST:PORT, as in lab1:7460", address)
	}
	return nil
}

// HoldsToken reports whether a token stands anywhere in the text.
func HoldsToken(text string) bool {
	return slices.ContainsFunc(kinds(), func(kind Kind) bool {
		return strings.Contains(text, tokenFormat+"/"+string(kind)+"/")
	})
}

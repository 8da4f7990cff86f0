package credentials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster/muster/cluster/internal/protocol"
)

// Keys are a cluster's authority and secrets. They never change; replacing a secret makes new Keys.
type Keys struct {
	record      *protocol.ClusterKeys
	authority   *x509.Certificate
	signer      *ecdsa.PrivateKey
	fingerprint Fingerprint
}

// NewKeys makes the keys of a new cluster.
func NewKeys() (*Keys, error) {
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := newCertificate("Muster cluster " + rand.Text()[:8])
	template.KeyUsage = x509.KeyUsageCertSign
	template.IsCA, template.MaxPathLenZero = true, true
	record := &protocol.ClusterKeys{ClientSecret: newSecret(), WorkerSecret: newSecret(), ServerSecret: newSecret()}
	if record.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer); err != nil {
		return nil, err
	}
	if record.PrivateKey, err = x509.MarshalPKCS8PrivateKey(signer); err != nil {
		return nil, err
	}
	return KeysFrom(record)
}

// newCertificate returns a template that is valid at all times, because nothing renews it and a wrong clock must not
// stop a cluster.
func newCertificate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true,
	}
}

func newSecret() []byte {
	secret := make([]byte, secretSize)
	_, _ = rand.Read(secret) // never fails
	return secret
}

// KeysFrom undoes [Keys.Record].
func KeysFrom(record *protocol.ClusterKeys) (*Keys, error) {
	authority, err := x509.ParseCertificate(record.GetCertificate())
	if err != nil {
		return nil, fmt.Errorf("the authority's certificate: %w", err)
	}
	if err := authority.CheckSignatureFrom(authority); err != nil {
		return nil, fmt.Errorf("the authority's certificate: %w", err)
	}
	key, err := x509.ParsePKCS8PrivateKey(record.GetPrivateKey())
	if err != nil {
		return nil, fmt.Errorf("the authority's key: %w", err)
	}
	signer, ok := key.(*ecdsa.PrivateKey)
	if !ok || !signer.PublicKey.Equal(authority.PublicKey) {
		return nil, errors.New("the authority's key does not match its certificate")
	}
	keys := &Keys{record: record, authority: authority, signer: signer, fingerprint: sha256.Sum256(authority.Raw)}
	for _, kind := range kinds() {
		if len(keys.secret(kind)) != secretSize {
			return nil, fmt.Errorf("the %s secret is missing", kind)
		}
	}
	return keys, nil
}

// Record is the keys as they are stored and handed to a new server.
func (k *Keys) Record() *protocol.ClusterKeys { return proto.CloneOf(k.record) }

// Fingerprint identifies the cluster.
func (k *Keys) Fingerprint() Fingerprint { return k.fingerprint }

func (k *Keys) secret(kind Kind) []byte {
	if number := numberOf(k.Rotations(), kind); number != 0 {
		return k.derive(kind, number)
	}
	switch kind {
	case Client:
		return k.record.GetClientSecret()
	case Worker:
		return k.record.GetWorkerSecret()
	default:
		return k.record.GetServerSecret()
	}
}

// Token makes a token that names these addresses.
func (k *Keys) Token(kind Kind, addresses []string) Token {
	return Token{Kind: kind, Addresses: addresses, Authority: k.fingerprint, secret: [secretSize]byte(k.secret(kind))}
}

// Authenticate gives the kind of a token of this cluster.
func (k *Keys) Authenticate(text string) (Kind, error) {
	token, err := ParseToken(text)
	switch {
	case err != nil:
		return "", err
	case token.Authority != k.fingerprint:
		return "", errors.New("the token belongs to another cluster; use one from this server's directory")
	case subtle.ConstantTimeCompare(token.secret[:], k.secret(token.Kind)) != 1:
		return "", errors.New("the token's secret is wrong or has been replaced; copy the token again from a server's directory")
	}
	return token.Kind, nil
}

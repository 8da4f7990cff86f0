package credentials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strconv"
)

// ErrForeign is the failure of a handshake with a server that the token's authority did not certify.
var ErrForeign = errors.New("the server belongs to another cluster than the token")

// ClientTLS accepts any server of this cluster, under any name, and no other.
func (f Fingerprint) ClientTLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The usual check needs the authority's certificate in advance, and a token holds only its fingerprint.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return f.verify(state.PeerCertificates) },
	}
}

func (f Fingerprint) verify(chain []*x509.Certificate) error {
	if len(chain) != 2 || sha256.Sum256(chain[1].Raw) != f {
		return ErrForeign
	}
	roots := x509.NewCertPool()
	roots.AddCert(chain[1])
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots}); err != nil {
		return ErrForeign
	}
	return nil
}

// Issue certifies a server for loopback and these hosts, with a key that lives only in memory. It gives the settings
// to listen with, and those to dial other servers with.
func (k *Keys) Issue(hosts ...string) (listen, dial *tls.Config, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := newCertificate("Muster server")
	epoch := strconv.FormatUint(k.record.GetRestoredEpoch(), 10)
	template.Subject.SerialNumber = epoch
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	hosts = slices.Concat(hosts, []string{"localhost", "127.0.0.1", "::1"})
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if isHostName(host) {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	leaf, err := x509.CreateCertificate(rand.Reader, template, k.authority, key.Public(), k.signer)
	if err != nil {
		return nil, nil, err
	}
	certificates := []tls.Certificate{{Certificate: [][]byte{leaf, k.authority.Raw}, PrivateKey: key}}

	roots := x509.NewCertPool()
	roots.AddCert(k.authority)
	listen = &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: certificates,
		ClientAuth:   tls.VerifyClientCertIfGiven,
		ClientCAs:    roots,
		// Refuse a server from before a restore. If one came back, raft would take it for a member of this cluster.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) > 0 && state.PeerCertificates[0].Subject.SerialNumber != epoch {
				return errors.New("a restore has parted this server from that one")
			}
			return nil
		},
	}
	dial = k.fingerprint.ClientTLS()
	dial.Certificates = certificates
	return listen, dial, nil
}

// IsServer reports whether the other end of an accepted connection proved to be a server of this cluster.
func IsServer(state *tls.ConnectionState) bool { return state != nil && len(state.VerifiedChains) > 0 }

func isHostName(host string) bool {
	return host != "" && !slices.ContainsFunc([]byte(host), func(b byte) bool { return b <= ' ' || b > '~' || b == ':' })
}

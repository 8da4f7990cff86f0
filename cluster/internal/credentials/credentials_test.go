package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func testKeys(t testing.TB) *Keys {
	keys, err := NewKeys()
	require.NoError(t, err)
	return keys
}

func TestATokenSurvivesEditorsAndShells(t *testing.T) {
	want := testKeys(t).Token(Worker, []string{"lab1:7460", "[::1]:7461"})
	text := want.Text()
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text+"\r\n", ""), "\x00") + "\x00"
	for _, written := range []string{text, text + "\n", "\xef\xbb\xbf" + text + "\r\n", " \t" + text + " \n\n", utf16} {
		got, err := ParseToken(written)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestPrintingATokenLeavesItsSecretOut(t *testing.T) {
	token := testKeys(t).Token(Client, []string{"lab1:7460"})
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x"} {
		assert.Equal(t, "client token for lab1:7460", fmt.Sprintf(verb, token))
	}
	assert.NotContains(t, CheckAddress(token.Text()).Error(), tokenFormat)
}

func TestOnlyAServerTokenStandsInForAnother(t *testing.T) {
	for _, have := range kinds() {
		for _, need := range kinds() {
			assert.Equal(t, have == need || have == Server, have.Permit(need) == nil, "%s for %s", have, need)
		}
	}
}

func TestReplacingOneSecretKeepsTheClusterAndTheOthers(t *testing.T) {
	old, addresses := testKeys(t), []string{"lab1:7460"}
	record := old.Record()
	record.WorkerSecret = newSecret()
	keys, err := KeysFrom(record)
	require.NoError(t, err)
	_, err = keys.Authenticate(old.Token(Client, addresses).Text())
	require.NoError(t, err)
	_, err = keys.Authenticate(old.Token(Worker, addresses).Text())
	require.ErrorContains(t, err, "replaced")
}

func TestKeysAreStoredAndDamageIsNamed(t *testing.T) {
	dir, keys := t.TempDir(), testKeys(t)
	loaded, err := LoadKeys(dir)
	require.NoError(t, err)
	require.Nil(t, loaded)

	require.NoError(t, keys.Save(dir))
	loaded, err = LoadKeys(dir)
	require.NoError(t, err)
	assert.Equal(t, keys.Token(Server, nil), loaded.Token(Server, nil))

	require.NoError(t, os.Truncate(KeysPath(dir), 100))
	_, err = LoadKeys(dir)
	assert.ErrorContains(t, err, KeysPath(dir)+" is damaged")
}

func TestShowingTheAuthorityIsNotEnoughWithoutItsSignature(t *testing.T) {
	ours, theirs := testKeys(t), testKeys(t)
	leafOf := func(keys *Keys) *x509.Certificate {
		listen, _, err := keys.Issue("lab1", "")
		require.NoError(t, err)
		leaf, err := x509.ParseCertificate(listen.Certificates[0].Certificate[0])
		require.NoError(t, err)
		return leaf
	}
	verify := func(chain ...*x509.Certificate) error {
		return ours.Fingerprint().ClientTLS().VerifyConnection(tls.ConnectionState{PeerCertificates: chain})
	}
	assert.NoError(t, verify(leafOf(ours), ours.authority))
	assert.NoError(t, leafOf(ours).VerifyHostname("lab1"))
	assert.ErrorIs(t, verify(leafOf(theirs), theirs.authority), ErrForeign)
	assert.ErrorIs(t, verify(leafOf(theirs), ours.authority), ErrForeign)
	assert.ErrorIs(t, verify(ours.authority), ErrForeign)
}

func FuzzParseToken(f *testing.F) {
	secret := strings.Repeat("5e", secretSize)
	good := "muster1/client/lab1:7460,[::1]:1/" + strings.Repeat("0f", 32) + "/" + secret
	for _, seed := range []string{
		"", good, good + "\r\n", good[:len(good)-1], good + "00", good + "\n" + good, "Bearer " + good, "muster1////",
		strings.Replace(good, "client", "root", 1), strings.Replace(good, ":7460", ":99999", 1),
		strings.Replace(good, "lab1", "la b", 1), strings.Repeat(good, 100),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseToken(text)
		if err != nil {
			require.NotContains(t, err.Error(), secret[:8])
			return
		}
		again, err := ParseToken(token.Text())
		require.NoError(t, err)
		require.Equal(t, token, again)
		require.True(t, HoldsToken(token.Text()))
	})
}

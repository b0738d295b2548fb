package jetstream

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/spillway-gateway/spillway/internal/jetstream/natstest"
)

func tempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	want(t, "write", os.WriteFile(path, content, 0o600), nil)
	return path
}

// natsJWT returns a token in which issuer grants subject some members of "nats".
func natsJWT(issuer, subject nkeys.KeyPair, members string) string {
	encode := base64.RawURLEncoding.EncodeToString
	iss, _ := issuer.PublicKey()
	sub, _ := subject.PublicKey()
	signed := encode([]byte(`{"typ":"JWT","alg":"ed25519-nkey"}`)) + "." +
		encode(fmt.Appendf(nil, `{"iss":%q,"sub":%q,"nats":{"version":2,%s}}`, iss, sub, members))
	signature, _ := issuer.Sign([]byte(signed))
	return signed + "." + encode(signature)
}

func TestACredsFile(t *testing.T) {
	t.Parallel()
	const unlimited = `"subs":-1,"data":-1,"payload":-1`
	operator, _ := nkeys.CreateOperator()
	accounts := new(server.MemAccResolver)
	newAccount := func(limits string) (account nkeys.KeyPair, name string) {
		account, _ = nkeys.CreateAccount()
		name, _ = account.PublicKey()
		want(t, "account", accounts.Store(name, natsJWT(operator, account, `"type":"account","limits":{"conn":-1,`+limits+`}`)), nil)
		return account, name
	}
	_, system := newAccount(unlimited)
	account, _ := newAccount(unlimited + `,"disk_storage":-1,"streams":-1`)
	trusted, _ := operator.PublicKey()
	cluster := natstest.Start(t, 1, func(o *server.Options) {
		o.TrustedKeys, o.AccountResolver, o.SystemAccount = []string{trusted}, accounts, system
	})
	user, _ := nkeys.CreateUser()
	seed, _ := user.Seed()
	creds := tempFile(t, fmt.Appendf(nil, "-----BEGIN NATS USER JWT-----\n%s\n------END NATS USER JWT------\n\n"+
		"-----BEGIN USER NKEY SEED-----\n%s\n------END USER NKEY SEED------\n", natsJWT(account, user, `"type":"user",`+unlimited), seed))
	open(t, openStore(t, Config{URL: cluster.URL, Credentials: creds}, durableLog), "t").put(entry("1"))
	_ = wantRefusal(t, Config{URL: cluster.URL}, "Authorization")
}

func TestAClientCertificate(t *testing.T) {
	t.Parallel()
	site := httptest.NewTLSServer(nil) // for its certificate, which serves both ends
	site.Close()
	cluster := natstest.Start(t, 1, func(o *server.Options) {
		o.TLSConfig, o.TLSTimeout = &tls.Config{Certificates: site.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert}, 30
	})
	der, err := x509.MarshalPKCS8PrivateKey(site.TLS.Certificates[0].PrivateKey)
	want(t, "key", err, nil)
	cert := tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}))
	key := tempFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	open(t, openStore(t, Config{URL: cluster.URL, CA: cert, Cert: cert, Key: key}, durableLog), "t").put(entry("1"))
	_ = wantRefusal(t, Config{URL: cluster.URL, CA: cert}, "connecting")
}

package target

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// makeCertificate gives the server a self-signed certificate that its clients trust.
func (l *launch) makeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})

	l.URL.Scheme = "https"
	l.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: loopback}
	l.TLS.RootCAs.AppendCertsFromPEM(certPEM)
	l.certFile, l.keyFile = filepath.Join(l.dir, "cert.pem"), filepath.Join(l.dir, "key.pem")
	return errors.Join(os.WriteFile(l.certFile, certPEM, 0o600), os.WriteFile(l.keyFile, keyPEM, 0o600))
}

package server_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// A certificate is self-signed, with a client that trusts no other.
type certificate struct {
	cert, key []byte
	client    *http.Client
}

func newCertificate(t *testing.T) certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	c := certificate{
		cert:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		key:    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}},
	}
	roots.AppendCertsFromPEM(c.cert)
	return c
}

// writes counts files, to give each its own time however coarse the file system's clock is.
var writes int64

func writeFile(t *testing.T, dir, name string, content []byte) {
	t.Helper()
	writes++
	path := filepath.Join(dir, name)
	if err := errors.Join(os.WriteFile(path, content, 0o600), os.Chtimes(path, time.Time{}, time.Unix(writes, 0))); err != nil {
		t.Fatal(err)
	}
}

func (c certificate) install(t *testing.T, dir string) {
	t.Helper()
	writeFile(t, dir, "cert.pem", c.cert)
	writeFile(t, dir, "key.pem", c.key)
}

// post publishes a body and returns the status, or 0 if there was no reply.
func post(client *http.Client, url, key, body string) int {
	request, _ := http.NewRequest(http.MethodPost, url+"/v1/topics/a", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// wantRoundTrip subscribes as the gateway's own page would, and publishes over HTTP.
func wantRoundTrip(t *testing.T, client *http.Client, url, key string, size int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	ws, _, err := websocket.Dial(ctx, url+"/v1/ws?topic=a", &websocket.DialOptions{ //nolint:bodyclose // the library does
		HTTPClient: client, HTTPHeader: http.Header{"Origin": {url}, "Authorization": {"Bearer " + key}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = ws.CloseNow() }()
	ws.SetReadLimit(-1)
	await := func(part string) {
		for {
			if _, message, err := ws.Read(ctx); err != nil {
				t.Fatalf("waiting for %s: %v", part, err)
			} else if strings.Contains(string(message), part) {
				return
			}
		}
	}
	await("synced")
	padding := `{"data":"` + strings.Repeat("x", 1000) + `"}`
	if status := post(client, url, key, strings.Repeat(padding, size/len(padding))+`{"data":"the last"}`); status != http.StatusOK {
		t.Fatalf("publishing gave %d", status)
	}
	await("the last")
}

func TestTLSFollowsARenewedCertificate(t *testing.T) {
	dir, old, renewed := t.TempDir(), newCertificate(t), newCertificate(t)
	old.install(t, dir)
	g := harness.Config{
		AccessControl: true,
		YAML:          fmt.Sprintf("tls: {cert: %q, key: %q}", filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")),
	}.Start(t)
	wantRoundTrip(t, old.client, g.URL, g.APIKey, 1<<20)

	writeFile(t, dir, "cert.pem", renewed.cert)
	wantRoundTrip(t, old.client, g.URL, g.APIKey, 0)
	writeFile(t, dir, "key.pem", renewed.key)
	wantRoundTrip(t, renewed.client, g.URL, g.APIKey, 0)
	if status := post(old.client, g.URL, g.APIKey, `{"data":1}`); status != 0 {
		t.Errorf("the old certificate still serves: %d", status)
	}
	g.Stop()
	if log := g.Log(); strings.Count(log, "keeping the certificate") != 1 || strings.Contains(log, "handshake") {
		t.Errorf("want one warning of the mismatched pair, and none of the failed handshake:\n%s", log)
	}
}

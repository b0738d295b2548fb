package server_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// startNginx runs deploy/nginx.conf in front of g, with its paths and addresses
// moved.
func startNginx(t *testing.T, g *harness.Gateway) (client *http.Client, url string) {
	t.Helper()
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		t.Skip(err)
	}
	shipped, err := os.ReadFile("../../deploy/nginx.conf")
	if err != nil {
		t.Fatal(err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	dir, certificate := t.TempDir(), newCertificate(t)
	certificate.install(t, dir)
	writeFile(t, dir, "nginx.conf", []byte(strings.NewReplacer(
		"127.0.0.1:8080", strings.TrimPrefix(g.URL, "http://"),
		"listen 443", "listen "+free.Addr().String(),
		"/etc/spillway", dir, "/var/log/nginx", dir, "/run", dir,
		"http {", "http { client_body_temp_path b; proxy_temp_path p; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;",
	).Replace(string(shipped))))

	command := exec.CommandContext(t.Context(), nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off;")
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) } // which also ends the workers
	command.Stderr = t.Output()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() })
	url = "https://" + free.Addr().String()
	g.Await("nginx", func() bool { return post(certificate.client, url, "", "") != 0 })
	return certificate.client, url
}

func TestTheShippedNginxConfigCarriesSocketsAndLargePublishes(t *testing.T) {
	g := harness.Config{AccessControl: true}.Start(t)
	client, url := startNginx(t, g)
	wantRoundTrip(t, client, url, g.APIKey, 2<<20)
	if status := post(client, url, "not the key", `{"data":1}`); status != http.StatusUnauthorized {
		t.Errorf("a stranger got %d", status)
	}
}

func TestTheShippedNginxConfigDoesNotExposeAGatewayWithoutASecret(t *testing.T) {
	client, url := startNginx(t, harness.Start(t, ""))
	if status := post(client, url, "", `{"data":1}`); status != http.StatusForbidden {
		t.Errorf("got %d", status)
	}
}

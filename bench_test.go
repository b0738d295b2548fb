//go:build linux

package spillway_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/spillway-gateway/spillway"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// A wrappingListener hides its sockets, as one that counts or limits them does.
type wrappingListener struct{ net.Listener }

func (l wrappingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return struct{ net.Conn }{conn}, err
}

// BenchmarkMounted has the load test, as a process of its own, drive a gateway in
// this one: the standalone server, and an app's behind each kind of listener.
func BenchmarkMounted(b *testing.B) {
	loadtest := filepath.Join(b.TempDir(), "loadtest")
	run(b, "go", "build", "-o", loadtest, "./loadtest")
	cert, key := testCertificate(b)
	b.Setenv("SSL_CERT_FILE", cert)

	standalone := func(yaml string) func(*testing.B) string {
		return func(b *testing.B) string { return harness.Start(b, yaml).URL }
	}
	mounted := func(wrap func(net.Listener) net.Listener, serve func(*httptest.Server)) func(*testing.B) string {
		return func(b *testing.B) string {
			g := start(b, parse(""), spillway.Options{OpenTo: spillway.ThisMachine, Logger: slog.New(slog.DiscardHandler)})
			app := httptest.NewUnstartedServer(http.StripPrefix("/live", g))
			app.Listener = wrap(app.Listener)
			serve(app)
			b.Cleanup(app.Close)
			return app.URL + "/live"
		}
	}
	bare := func(l net.Listener) net.Listener { return l }
	wrapping := func(l net.Listener) net.Listener { return wrappingListener{l} }
	for _, workload := range []string{"burst", "rooms"} {
		for _, server := range []struct {
			name  string
			start func(*testing.B) (url string)
		}{
			{"standalone", standalone("")},
			{"plain", mounted(bare, (*httptest.Server).Start)},
			{"wrapped", mounted(wrapping, (*httptest.Server).Start)},
			{"tls-standalone", standalone(fmt.Sprintf("tls: {cert: %q, key: %q}", cert, key))},
			{"tls-with-Listener", mounted(spillway.Listener, (*httptest.Server).StartTLS)},
			{"tls-without", mounted(bare, (*httptest.Server).StartTLS)},
		} {
			b.Run(workload+"/"+server.name, func(b *testing.B) {
				url, out := server.start(b), b.TempDir()
				for b.Loop() {
					run(b, loadtest, "run", workload, "--url", url, "--pid", fmt.Sprint(os.Getpid()), "--out", out)
				}
				var results struct {
					Workloads []struct {
						Servers []struct{ Median map[string]float64 }
					}
				}
				if err := json.Unmarshal(must(os.ReadFile(filepath.Join(out, "results.json"))), &results); err != nil {
					b.Fatal(err)
				}
				figures := results.Workloads[0].Servers[0].Median
				b.ReportMetric(0, "ns/op") // which would be the length of a run
				b.ReportMetric(figures["deliveries_per_second"], "deliveries/s")
				b.ReportMetric(figures["server_cpu_seconds_per_delivery"]*1e9, "cpu-ns/delivery")
			})
		}
	}
}

func run(b *testing.B, program string, args ...string) {
	b.Helper()
	if out, err := exec.CommandContext(b.Context(), program, args...).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
}

// testCertificate writes the certificate of every httptest server to files.
func testCertificate(b *testing.B) (cert, key string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	write := func(kind string, der []byte) string {
		path := filepath.Join(b.TempDir(), "tls.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			b.Fatal(err)
		}
		return path
	}
	return write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)))
}

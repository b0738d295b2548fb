package server_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestTheShippedNginxConfigPassesEachEventOfAStreamAtOnce(t *testing.T) {
	g := harness.Config{AccessControl: true}.Start(t)
	client, url := startNginx(t, g)
	for _, encoding := range []string{"identity", ""} { // Go then asks for gzip
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/v1/topics/a", nil)
		request.Header = http.Header{"Accept": {"text/event-stream"}, "Authorization": {"Bearer " + g.APIKey}}
		if encoding != "" {
			request.Header.Set("Accept-Encoding", encoding)
		}
		reply, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		lines := bufio.NewScanner(reply.Body)
		await := func(text string) {
			t.Helper()
			for !strings.Contains(lines.Text(), text) {
				if !lines.Scan() {
					t.Fatalf("the stream ended before %s: %d, %v", text, reply.StatusCode, lines.Err())
				}
			}
		}
		await("synced")
		g.Publish("a", "hello")
		await(`"data":"hello"`)
		reply.Body.Close()
		g.AwaitMetric(0, "gateway_connections")
	}
}

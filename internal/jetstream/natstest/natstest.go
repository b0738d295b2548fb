// Package natstest runs real NATS servers on loopback inside a test.
package natstest

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// A Cluster is one or more servers with JetStream. The test's end stops them.
type Cluster struct {
	// URL names every server, as --nats-url takes it.
	URL     string
	Servers []*server.Server
}

// Start starts count servers, which form a cluster if they are several. They may
// still be choosing a leader when it returns; a gateway waits for that.
func Start(t testing.TB, count int, adjust ...func(*server.Options)) *Cluster {
	t.Helper()
	ports, routes := FreePorts(t, count), make([]string, count)
	for i, port := range ports {
		routes[i] = fmt.Sprintf("nats://127.0.0.1:%d", port)
	}
	c, urls := new(Cluster), make([]string, count)
	for i, port := range ports {
		options := &server.Options{
			ServerName: fmt.Sprint("n", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
			JetStream: true, StoreDir: t.TempDir(),
		}
		if count > 1 {
			options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
			options.Routes = server.RoutesFromStr(strings.Join(routes, ","))
		}
		for _, change := range adjust {
			change(options)
		}
		s := startServer(t, options)
		c.Servers, urls[i] = append(c.Servers, s), s.ClientURL()
	}
	c.URL = strings.Join(urls, ",")
	return c
}

func startServer(t testing.TB, options *server.Options) *server.Server {
	t.Helper()
	s, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(30 * time.Second) {
		t.Fatal("a NATS server did not start")
	}
	return s
}

// FreePorts returns distinct loopback ports that were free a moment ago.
func FreePorts(t testing.TB, count int) []int {
	t.Helper()
	ports := make([]int, count)
	for i := range ports {
		listener := listen(t)
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

package target

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

const (
	loopback = "127.0.0.1"
	logFile  = "server.log"
)

// A Launcher starts servers on loopback.
type Launcher struct {
	GatewayBinary string
	BeforeBinary  string
	PeersDir      string // where Install has put the peers
}

// Needs is what a workload asks of a server.
type Needs struct {
	Rules    []Rule            // for the gateway; without any it runs on its defaults
	Limits   map[string]string // for the gateway, as its config names them
	Presence bool              // on every topic
	TLS      bool
	Tokens   bool
	CPUs     []int // the cores it may use; nil for the caller's
}

// A Rule is a topic rule in the gateway's config. Match follows the Server's Prefix.
type Rule struct {
	Match       string          `yaml:"match"`
	Policy      ackproto.Policy `yaml:"policy"`
	Durable     bool            `yaml:"durable,omitempty"`
	Presence    bool            `yaml:"presence,omitempty"`
	Window      int             `yaml:"window,omitempty"`
	Queue       int             `yaml:"queue,omitempty"`
	Retain      int             `yaml:"retain,omitempty"`
	AckTimeout  time.Duration   `yaml:"ack_timeout,omitempty"`
	WaitTimeout time.Duration   `yaml:"wait_timeout,omitempty"`
}

// A launch is one server on its way to being started.
type launch struct {
	Launcher
	*Server
	needs             Needs
	certFile, keyFile string // empty without TLS
}

// Start starts the named server and waits until it answers. The caller must Stop it.
func (l Launcher) Start(ctx context.Context, name string, needs Needs) (*Server, error) {
	dir, err := os.MkdirTemp("", "loadtest-")
	if err != nil {
		return nil, err
	}
	server := &Server{Name: name, CPUs: needs.CPUs, Prefix: "t", dir: dir}
	if err := (&launch{Launcher: l, Server: server, needs: needs}).start(ctx); err != nil {
		defer server.Stop()
		return nil, fmt.Errorf("starting %s: %w", name, server.Explain(err))
	}
	return server, nil
}

func (l *launch) start(ctx context.Context) error {
	address, err := freeAddress(ctx)
	if err != nil {
		return err
	}
	l.URL = &url.URL{Scheme: "http", Host: address}
	if l.needs.TLS {
		if err := l.makeCertificate(); err != nil {
			return err
		}
	}
	if l.needs.Tokens {
		l.secret = rand.Text() + rand.Text()
	}
	recipe := recipes[l.Name]
	l.Protocol = recipe.protocol
	command, err := recipe.command(l)
	if err != nil {
		return err
	}
	l.run = func() error {
		if err := l.spawn(ctx, command); err != nil {
			return err
		}
		return l.awaitReady(ctx)
	}
	return l.run()
}

// A command starts a server, whose config file is its last argument.
type command struct {
	binary     string
	args, env  []string
	configName string
	config     []byte
}

func (l *launch) spawn(ctx context.Context, c command) error {
	if c.config != nil {
		path := filepath.Join(l.dir, c.configName)
		if err := os.WriteFile(path, c.config, 0o600); err != nil {
			return err
		}
		c.args = append(c.args, path)
	}
	log, err := os.Create(filepath.Join(l.dir, logFile))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }() // the server has its own descriptor
	process := exec.CommandContext(ctx, c.binary, c.args...)
	process.Dir, process.Stdout, process.Stderr = l.dir, log, log
	process.Env = append(slices.DeleteFunc(os.Environ(), configuresServer), c.env...)
	if err := startOn(process, l.needs.CPUs); err != nil {
		return err
	}
	l.process, l.PID, l.exited = process, process.Process.Pid, make(chan struct{})
	go func() {
		_ = process.Wait() // Explain reports the status
		close(l.exited)
	}()
	return nil
}

// configuresServer picks the user's variables that would change what is measured.
func configuresServer(variable string) bool {
	return strings.HasPrefix(variable, "GATEWAY_") || strings.HasPrefix(variable, "CENTRIFUGO_")
}

// awaitReady asks for the gateway's readiness probe. From a peer, any answer will do.
func (l *launch) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second, errors.New("it was not ready in 30 s"))
	defer cancel()
	for {
		if response, err := l.Get(ctx, "/readyz"); err == nil {
			_ = response.Body.Close()
			if response.StatusCode < http.StatusInternalServerError {
				return nil
			}
		}
		select {
		case <-l.exited:
			return errors.New("it never listened")
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

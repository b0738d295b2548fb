package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/spillway-gateway/spillway/internal/config"
)

// certificateFiles follows a certificate on disk, so that a renewal needs no
// restart. A pair that does not load, as when only one file has been replaced
// so far, leaves the one before in use.
type certificateFiles struct {
	paths  config.TLS
	logger *slog.Logger

	mu      sync.Mutex
	loaded  *tls.Certificate
	version [2]fileVersion // of the last attempt
}

type fileVersion struct{ modified, size int64 }

func versionOf(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{}
	}
	return fileVersion{info.ModTime().UnixNano(), info.Size()}
}

func loadCertificate(paths config.TLS, logger *slog.Logger) (*certificateFiles, error) {
	f := &certificateFiles{paths: paths, logger: logger}
	return f, f.refresh()
}

func (f *certificateFiles) refresh() error {
	version := [2]fileVersion{versionOf(f.paths.Cert), versionOf(f.paths.Key)}
	if f.loaded != nil && version == f.version {
		return nil
	}
	f.version = version
	certificate, err := tls.LoadX509KeyPair(f.paths.Cert, f.paths.Key)
	if err != nil {
		return fmt.Errorf("tls.cert and tls.key must name a certificate and its key, in PEM: %w", err)
	}
	f.loaded = &certificate
	return nil
}

func (f *certificateFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.refresh(); err != nil {
		f.logger.Warn("keeping the certificate that was loaded before", "error", err)
	}
	return f.loaded, nil
}

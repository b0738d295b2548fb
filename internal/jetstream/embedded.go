package jetstream

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/spillway-gateway/spillway/internal/jetstream/codec"
)

// The files of a data directory, beside the server's own folder.
const (
	formatFile     = "format"
	generationFile = "generation" // left out of backups, so that a restore starts new epochs
	extentFile     = "extent"     // of this generation
	damagedFile    = "damaged"    // says what was found, and keeps a gateway from starting
	lockFile       = "lock"
)

// A purpose is what a store is opened for.
type purpose int

const (
	serving   purpose = iota
	examining         // it is read, whatever damage it has
	filling           // a repair copies into it, and syncs once at the end
)

// ErrLocked means that another process has the data directory.
var ErrLocked = errors.New("another process is using it: stop that one, or give this one its own --data-dir")

// embedded is a NATS server inside this process. It has no port.
type embedded struct {
	dir        string
	lock       *flock.Flock
	server     *server.Server
	generation string
	extent     *extent
	finding    error // damage that was known before NATS started
}

// HasData reports whether a gateway has ever stored in dir.
func HasData(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, formatFile))
	return err == nil
}

func startEmbedded(dir string, why purpose, logger *slog.Logger) (*embedded, error) {
	if err := checkFormat(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	e := &embedded{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if locked, err := e.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrLocked
	}
	if err := e.start(why, logger); err != nil {
		e.stop()
		return nil, err
	}
	return e, nil
}

func checkFormat(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, server.JetStreamStoreDir)); err == nil {
			return fmt.Errorf("it holds JetStream data but no file %q, so nothing was changed: restore that file too, or use an empty directory", formatFile)
		}
		return nil
	}
	if found := strings.TrimSpace(string(text)); err == nil && found != codec.Version {
		return unknownFormat(found[:min(len(found), 40)])
	}
	return err
}

// inspect finds what can be known without starting NATS, which changes damaged files.
func (e *embedded) inspect() (err error) {
	if _, err := os.Stat(filepath.Join(e.dir, generationFile)); errors.Is(err, fs.ErrNotExist) { // a backup has been restored
		if err := errors.Join(os.RemoveAll(filepath.Join(e.dir, extentFile)), os.RemoveAll(filepath.Join(e.dir, damagedFile))); err != nil {
			return err
		}
	}
	if e.extent, err = openExtent(e.dir); isDamage(err) {
		e.finding, err = err, nil
	}
	if found, err := os.ReadFile(filepath.Join(e.dir, damagedFile)); err == nil {
		e.finding = damagef("%s", bytes.TrimSpace(found))
	}
	return err
}

// markDamaged keeps the first finding.
func (e *embedded) markDamaged(finding error) error {
	_, err := e.readOrWrite(damagedFile, finding.Error())
	return err
}

// writeFault returns the failed write, if any, after which NATS refuses all others
// to a stream.
func (e *embedded) writeFault() error {
	if e == nil {
		return nil
	}
	if fault := e.fault(); fault != "" {
		return fmt.Errorf("%s: free disk space or mend the disk, and restart the gateway", fault)
	}
	return nil
}

// fault returns what is wrong with the data of a server that has started, if anything.
// NATS first allows itself a millisecond to see that it has, which a busy machine can miss.
func (e *embedded) fault() string {
	for {
		faults := e.server.Healthz(&server.HealthzOptions{Details: true}).Errors
		if len(faults) == 0 {
			return ""
		} else if faults[0].Type != server.HealthzErrorConn {
			return faults[0].Error
		}
	}
}

func (e *embedded) start(why purpose, logger *slog.Logger) (err error) {
	if err := e.inspect(); err != nil {
		return err
	}
	if e.finding != nil && why == serving {
		return e.finding
	}
	if _, err = e.readOrWrite(formatFile, codec.Version); err != nil {
		return err
	}
	if e.generation, err = e.readOrWrite(generationFile, newGeneration()); err != nil {
		return err
	}
	if err := e.sync(); err != nil {
		return err
	}
	e.server, err = server.NewServer(&server.Options{
		ServerName: "spillway", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: e.dir, SyncAlways: why != filling,
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 20, // space watches the disk
		WriteDeadline: time.Minute,
	})
	if err != nil {
		return err
	}
	log := &serverLog{logger: logger}
	e.server.SetLoggerV2(log, false, false, false)
	e.server.Start()
	if fatal := log.fatal.Load(); fatal != nil {
		return errors.New(*fatal)
	}
	if !e.server.ReadyForConnections(startTimeout) {
		return errors.New("the embedded NATS server did not start")
	}
	// A stream that failed to load must not be taken for one that is missing.
	if fault := e.fault(); fault != "" {
		return fmt.Errorf("its data could not be loaded (%s): restore a backup", fault)
	}
	return nil
}

// readOrWrite returns the text of a file, which it creates if need be.
func (e *embedded) readOrWrite(name, text string) (string, error) {
	path := filepath.Join(e.dir, name)
	found, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(found)), err
	}
	if err := os.WriteFile(path+".new", []byte(text+"\n"), 0o600); err != nil {
		return "", err
	}
	if err := syncFile(path + ".new"); err != nil {
		return "", err
	}
	return text, os.Rename(path+".new", path)
}

// sync puts on disk what has been written and not synced, as by a killed process.
// A retry may be told that such a write succeeded.
func (e *embedded) sync() error {
	if e == nil {
		return nil
	}
	dir, err := filepath.EvalSymlinks(e.dir) // WalkDir does not follow a link
	if err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path != dir && !strings.HasPrefix(path, filepath.Join(dir, server.JetStreamStoreDir)):
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case err != nil || !entry.IsDir() && !entry.Type().IsRegular():
			return err
		}
		return syncFile(path)
	})
}

func (e *embedded) stop() {
	if e.server != nil {
		e.server.Shutdown()
		e.server.WaitForShutdown()
	}
	e.extent.close()
	_ = e.lock.Unlock() // the system releases it at exit in any case
}

// A serverLog passes on the embedded server's warnings and errors.
type serverLog struct {
	logger *slog.Logger
	fatal  atomic.Pointer[string]
}

func (*serverLog) Tracef(string, ...any)  {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Noticef(string, ...any) {}

func (l *serverLog) Warnf(format string, args ...any) {
	l.logger.Warn("embedded NATS", "message", fmt.Sprintf(format, args...))
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.logger.Error("embedded NATS", "message", fmt.Sprintf(format, args...))
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.Store(new(fmt.Sprintf(format, args...)))
	l.Errorf(format, args...)
}

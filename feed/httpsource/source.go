package httpsource

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Config describes an HTTP source.
type Config struct {
	// URL is where to GET. If it holds {key}, each key has its own request.
	URL string
	// Headers go with each request to URL's origin, and to no other.
	Headers map[string]string
	// MaxBytes caps a reply's size after decompression. It defaults to [DefaultMaxBytes].
	MaxBytes int64
	// Transport, if set, makes the requests: for a client certificate, say.
	Transport http.RoundTripper
	Shape
}

// PerKey reports whether each key has its own request.
func (c *Config) PerKey() bool { return strings.Contains(c.URL, keyPlaceholder) }

// A Source fetches and parses replies. Its methods are safe for concurrent use.
type Source struct {
	client *client
	parser *Parser
	perKey bool

	mu    sync.Mutex
	cache map[string]cached // by key
}

// cached is a good reply, with the headers that ask whether it still holds.
type cached struct {
	conditions http.Header
	reply      *Reply
}

// New checks cfg, and reports a fault as a [*SettingError]. It makes no request.
func New(cfg Config) (*Source, error) {
	client, err := newClient(cfg)
	if err != nil {
		return nil, err
	}
	switch perKey := cfg.PerKey(); {
	case perKey && cfg.AllowEmpty != nil:
		return nil, badSetting("allow_empty", "does not apply when url holds {key}")
	case !perKey && strings.Contains(cfg.Records, keyPlaceholder):
		return nil, badSetting("records", "may hold {key} only when url does")
	}
	parser, err := NewParser(cfg.Shape)
	if err != nil {
		return nil, err
	}
	return &Source{client: client, parser: parser, perKey: cfg.PerKey(), cache: map[string]cached{}}, nil
}

// Fetch gets the records, or in a per-key source the one for key.
//
// Requests are conditional, and a 304 returns the previous reply again, so a
// caller that failed to use a reply loses nothing. A 404 or 410 for a key wraps
// [feed.ErrRefused], and a Retry-After gives a [*feed.RetryAfterError].
func (s *Source) Fetch(ctx context.Context, key string) (*Reply, error) {
	s.mu.Lock()
	previous := s.cache[key]
	s.mu.Unlock()

	body, header, err := s.client.get(ctx, key, previous.conditions)
	if errors.Is(err, errNotModified) && previous.reply != nil {
		return previous.reply, nil
	}
	if err != nil {
		return nil, err
	}
	var reply *Reply
	if s.perKey {
		reply, err = s.parser.ParseKey(body, key)
	} else {
		reply, err = s.parser.Parse(body)
	}
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.cache, key)
	if conditions := conditionsFor(header); len(conditions) > 0 {
		s.cache[key] = cached{conditions, reply}
	}
	return reply, nil
}

// Get makes one request and returns its reply unparsed, for [Detect].
func (s *Source) Get(ctx context.Context, key string) ([]byte, error) {
	body, _, err := s.client.get(ctx, key, nil)
	return body, err
}

// Close drops idle connections and remembered replies. The Source stays usable.
func (s *Source) Close() {
	s.client.http.CloseIdleConnections()
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.cache)
}

// conditionsFor trusts Last-Modified only once its second is over: until then
// the data can change again under the same date.
func conditionsFor(reply http.Header) http.Header {
	if tag := reply.Get("ETag"); tag != "" {
		return http.Header{"If-None-Match": {tag}}
	}
	modified, err := http.ParseTime(reply.Get("Last-Modified"))
	if err != nil || sentAt(reply).Sub(modified) < time.Second {
		return nil
	}
	return http.Header{"If-Modified-Since": {reply.Get("Last-Modified")}}
}

// sentAt prefers the upstream's clock, which its other dates are relative to.
func sentAt(reply http.Header) time.Time {
	if date, err := http.ParseTime(reply.Get("Date")); err == nil {
		return date
	}
	return time.Now()
}

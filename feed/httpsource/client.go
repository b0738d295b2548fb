package httpsource

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/spillway-gateway/spillway/feed"
)

// DefaultMaxBytes is the default cap on a reply's decoded size.
const DefaultMaxBytes = 256 << 20

const (
	keyPlaceholder = "{key}"
	userAgent      = "spillway-feed"
	maxRedirects   = 10
	maxRetryAfter  = time.Hour
)

var (
	errNotModified = errors.New("HTTP 304 Not Modified, to a request that had no condition")
	errRedirects   = fmt.Errorf("more than %d redirects", maxRedirects)
)

// A client makes a source's requests.
type client struct {
	http     *http.Client
	url      string
	header   http.Header
	maxBytes int64
}

func newClient(cfg Config) (*client, error) {
	address := strings.ReplaceAll(strings.TrimSpace(cfg.URL), " ", "%20") // net/http would send a query's spaces as they are
	u, err := url.Parse(address)
	_, badEscape := errors.AsType[url.EscapeError](err)
	switch {
	case badEscape:
		return nil, badSetting("url", "holds a % that starts no valid escape; write %25 for one that is to be sent")
	case strings.ContainsFunc(address, unicode.IsControl):
		return nil, badSetting("url", "holds a line break or another control character, perhaps at the end of a variable")
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, badSetting("url", "must be an http:// or https:// URL, with any {key} in its path or query")
	case cfg.MaxBytes < 0:
		return nil, badSetting("max_bytes", "must not be negative")
	}
	c := &client{url: address, header: http.Header{}, maxBytes: cmp.Or(cfg.MaxBytes, DefaultMaxBytes)}
	for name, value := range cfg.Headers {
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, badSetting("headers", "holds a name or value with a character that HTTP forbids")
		}
		if c.header.Values(name) != nil {
			return nil, badSetting("headers", "holds one name twice, in different letter case")
		}
		c.header.Set(name, value)
	}
	c.header.Del("Accept-Encoding") // net/http decompresses only if it set this itself
	c.http = &http.Client{Transport: cmp.Or(cfg.Transport, newTransport()), CheckRedirect: c.checkRedirect}
	return c, nil
}

func newTransport() http.RoundTripper {
	const patience = 30 * time.Second
	return &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		ForceAttemptHTTP2: true,
		IdleConnTimeout:   3 * patience,
		// A timeout ends only its stream, so a dead connection needs finding.
		HTTP2: &http.HTTP2Config{SendPingTimeout: patience},
		// A dial outlives its request, so it needs limits of its own.
		DialContext:         (&net.Dialer{Timeout: patience}).DialContext,
		TLSHandshakeTimeout: patience,
	}
}

// checkRedirect keeps secrets with the origin they were meant for. Left alone,
// net/http forwards custom headers anywhere, and the query string as Referer.
func (c *client) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errRedirects
	}
	next.Header.Del("Referer")
	if leftOrigin(next) {
		for name := range c.header {
			next.Header.Del(name)
		}
		next.Header.Set("User-Agent", userAgent)
	}
	return nil
}

// leftOrigin reports whether any redirect on the way to r changed the scheme, host or port.
func leftOrigin(r *http.Request) bool {
	for ; r != nil && r.Response != nil; r = r.Response.Request {
		if from := r.Response.Request; from == nil || from.URL.Scheme != r.URL.Scheme || from.URL.Host != r.URL.Host {
			return true
		}
	}
	return false
}

func (c *client) get(ctx context.Context, key string, conditions http.Header) ([]byte, http.Header, error) {
	escaped := strings.ReplaceAll(url.QueryEscape(key), "+", "%20") // right in a path and in a query
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.ReplaceAll(c.url, keyPlaceholder, escaped), nil)
	if err != nil {
		return nil, nil, errors.New("the key does not make a valid URL")
	}
	request.Header.Set("User-Agent", userAgent)
	maps.Copy(request.Header, c.header)
	maps.Copy(request.Header, conditions)
	request.Host = c.header.Get("Host")

	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, withoutSecrets(err)
	}
	defer func() { _ = response.Body.Close() }()
	if err := checkStatus(response, key); err != nil {
		// Reading a short error body lets the connection be used again.
		_, _ = io.CopyN(io.Discard, response.Body, min(max(response.ContentLength, 0), 4096))
		denied := response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
		if denied && len(c.header) > 0 && leftOrigin(response.Request) {
			err = fmt.Errorf("%w (headers do not follow a redirect to another scheme, host or port: set url to where it leads)", err)
		}
		return nil, nil, err
	}
	data, err := c.read(response)
	return data, response.Header, err
}

func (c *client) read(response *http.Response) ([]byte, error) {
	var body bytes.Buffer
	if response.ContentLength <= c.maxBytes {
		body.Grow(int(max(response.ContentLength, 0)) + bytes.MinRead)
		if _, err := body.ReadFrom(io.LimitReader(response.Body, c.maxBytes+1)); err != nil {
			return nil, withoutSecrets(err)
		}
	}
	if max(response.ContentLength, int64(body.Len())) > c.maxBytes {
		return nil, fmt.Errorf("the reply is larger than max_bytes (%d)", c.maxBytes)
	}
	return body.Bytes(), nil
}

func checkStatus(response *http.Response, key string) error {
	code := response.StatusCode
	switch code {
	case http.StatusOK, http.StatusNonAuthoritativeInfo:
		return nil
	case http.StatusNotModified:
		return errNotModified
	}
	err := errors.New(strings.TrimSpace(fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))))
	if key != "" && (code == http.StatusNotFound || code == http.StatusGone) {
		return fmt.Errorf("%w: %w", feed.ErrRefused, err)
	}
	if wait := retryAfter(response.Header); wait > 0 {
		return &feed.RetryAfterError{Err: err, Wait: wait}
	}
	return err
}

func retryAfter(reply http.Header) time.Duration {
	value := reply.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return min(date.Sub(sentAt(reply)), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // 0 if malformed, the maximum if too large
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

// withoutSecrets keeps only the causes whose text is known to be safe. The
// others quote the URL, a Location or the upstream's own bytes.
func withoutSecrets(err error) error {
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return cause
	}
	if cause, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return cause
	}
	for _, cause := range []error{
		context.Canceled, context.DeadlineExceeded, errRedirects, http.ErrSchemeMismatch, gzip.ErrHeader, gzip.ErrChecksum,
	} {
		if errors.Is(err, cause) {
			return cause
		}
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the reply is cut short")
	case errors.Is(err, io.EOF):
		return errors.New("the upstream closed the connection without a reply")
	}
	return errors.New("the upstream broke off, or did not answer in valid HTTP")
}

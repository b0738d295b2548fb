package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/config"
)

// probedName is the name and topic of a feed that is made from a URL alone.
const probedName = "feed"

// probeTimeout is how long a probe waits by default, as do the polls of its config.
const probeTimeout = 30 * time.Second

type probeCommand struct {
	URL      string        `arg:"" help:"What to fetch. Environment variables are expanded in it and in headers, as in a config file."`
	Header   []string      `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header to send; may be repeated."`
	Keys     []string      `placeholder:"KEY" help:"What to put for {key} in the URL. The first is fetched."`
	Format   string        `help:"json, csv or gtfs-rt, instead of a guess."`
	Records  string        `placeholder:"PATH" help:"Where the records are, instead of a guess."`
	Key      string        `placeholder:"PATH" help:"Each record's key, instead of a guess."`
	Encoding string        `placeholder:"CHARSET" help:"The reply's character set, if it is not UTF-8."`
	OK       string        `name:"ok" placeholder:"FIELD[=VALUE]" help:"What marks a good JSON reply."`
	Timeout  time.Duration `default:"30s" help:"How long to wait for the reply."`
}

func (c *probeCommand) Run(ctx context.Context, std *stdio) error {
	given, err := c.feed()
	if err != nil {
		return err
	}
	f, err := expanded(given)
	if err != nil {
		return err
	}
	var reply *httpsource.Reply
	if given.Source.Shape, reply, err = probe(ctx, f, c.Timeout); err != nil {
		return err
	}
	if c.Timeout > probeTimeout { // a source that needs longer would fail every poll
		given.Timeout = c.Timeout
	}
	text, err := probedConfig(given, reply)
	if err != nil {
		return err
	}
	_, err = std.out.Write(text)
	return err
}

// feed returns what the flags say, with any ${VAR} still in place.
func (c *probeCommand) feed() (bridge.Feed, error) {
	source := httpsource.Config{
		URL: c.URL, Headers: map[string]string{},
		Shape: httpsource.Shape{Format: httpsource.Format(c.Format), Records: c.Records, Key: c.Key, Encoding: c.Encoding},
	}
	if field, value, valued := strings.Cut(c.OK, "="); valued && value == "" {
		return bridge.Feed{}, errors.New("--ok needs a value after its =, such as true, 0 or null")
	} else if c.OK != "" {
		source.OK = &httpsource.Marker{Field: field, Value: value}
	}
	for _, header := range c.Header {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return bridge.Feed{}, errors.New("write each --header as 'Name: value'")
		}
		name = strings.TrimSpace(name)
		if _, repeated := source.Headers[name]; repeated {
			return bridge.Feed{}, errors.New("two --header flags have one name: join their values with a comma")
		}
		source.Headers[name] = strings.TrimSpace(value)
	}
	return bridge.Feed{Name: probedName, Topic: probedName, Keys: c.Keys, Source: source}, nil
}

func expanded(f bridge.Feed) (_ bridge.Feed, err error) {
	if f.Source.URL, err = config.Expand(f.Source.URL); err != nil {
		return f, fmt.Errorf("the URL %w", err)
	}
	headers := map[string]string{}
	for name, value := range f.Source.Headers {
		if headers[name], err = config.Expand(value); err != nil {
			return f, fmt.Errorf("a header %w", err)
		}
	}
	f.Source.Headers = headers
	return f, nil
}

// probe makes one request, and completes the feed's shape from the reply.
func probe(ctx context.Context, f bridge.Feed, timeout time.Duration) (httpsource.Shape, *httpsource.Reply, error) {
	if err := f.Check(); err != nil {
		return httpsource.Shape{}, nil, err
	}
	source, _ := httpsource.New(f.Source) // Check has tried it
	defer source.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	var key string
	if f.Source.PerKey() {
		key = f.Keys[0]
	}
	body, err := source.Get(ctx, key)
	switch {
	case err != nil:
		return httpsource.Shape{}, nil, cmp.Or(context.Cause(ctx), err)
	case key != "":
		return httpsource.DetectKey(body, key, f.Source.Shape)
	default:
		return httpsource.Detect(body, f.Source.Shape)
	}
}

// feedFlags let serve poll a URL without a config file.
type feedFlags struct {
	Feed         string        `env:"GATEWAY_FEED" placeholder:"URL" help:"Probe this URL, and poll it into the topic \"feed\"."`
	FeedInterval time.Duration `env:"GATEWAY_FEED_INTERVAL" default:"10s" help:"The time between polls of --feed."`
}

func (c *feedFlags) addTo(ctx context.Context, cfg *config.Config, logger *slog.Logger) error {
	if c.Feed == "" {
		return nil
	}
	f, err := expanded(bridge.Feed{Name: probedName, Topic: probedName, Interval: c.FeedInterval, Source: httpsource.Config{URL: c.Feed}})
	switch {
	case err != nil:
		return fmt.Errorf("--feed: %w", err)
	case c.FeedInterval <= 0:
		return errors.New("--feed-interval must be above 0")
	case f.Source.PerKey():
		return errors.New("--feed: a URL with {key} needs a config file, which gateway probe --keys prints")
	}
	var reply *httpsource.Reply
	if f.Source.Shape, reply, err = probe(ctx, f, probeTimeout); err != nil {
		return fmt.Errorf("--feed: %w (gateway probe takes headers and hints, and prints a config)", err)
	}
	if err := cfg.AddFeed(f); err != nil {
		return fmt.Errorf("--feed: its %w", err)
	}
	logger.Info("probed the feed", "topic", f.Topic, "format", reply.Format, "records", f.Source.Records, "key", keyName(&f),
		"keys", len(reply.Records), "duplicates", reply.Duplicates, "keyless", reply.Keyless)
	return nil
}

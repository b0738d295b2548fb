package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/bridge"
	"github.com/spillway-gateway/spillway/internal/config"
)

// probedFile is the part of a config file that probe writes.
type probedFile struct {
	Limits map[string]int `yaml:",omitempty"`
	Topics []probedRule   `yaml:",omitempty"`
	Feeds  []probedFeed
}

type probedRule struct {
	Match    string
	Policy   ackproto.Policy
	Position httpsource.Position `yaml:",flow"`
}

type probedFeed struct {
	Name, Topic, URL string
	Interval         string
	Timeout          time.Duration     `yaml:",omitempty"`
	Keys             []string          `yaml:",omitempty,flow"`
	Headers          map[string]string `yaml:",omitempty"`
	Format           httpsource.Format
	Encoding         string        `yaml:",omitempty"`
	Records          string        `yaml:",omitempty"`
	Key              string        `yaml:",omitempty"`
	OK               *probedMarker `yaml:",omitempty,flow"`
}

type probedMarker struct {
	Field string
	Value string `yaml:",omitempty"`
}

// probedConfig returns a config file that polls f, under comments on its reply.
func probedConfig(f bridge.Feed, reply *httpsource.Reply) ([]byte, error) {
	if slices.ContainsFunc(reply.Records, func(r httpsource.Record) bool { return len(r.Key) > ackproto.MaxKey }) {
		return nil, fmt.Errorf("a record's key is longer than %d bytes; name another key", ackproto.MaxKey)
	}
	s := f.Source
	file := probedFile{Limits: limitsFor(reply), Feeds: []probedFeed{{
		Name: f.Name, Topic: f.Topic, URL: s.URL, Interval: bridge.DefaultInterval.String(), Timeout: f.Timeout,
		Keys: f.Keys, Headers: s.Headers,
		Format: s.Format, Encoding: s.Encoding, Records: s.Records, Key: s.Key, OK: (*probedMarker)(s.OK),
	}}}
	if s.Position != (httpsource.Position{}) {
		file.Topics = []probedRule{{Match: f.Topic, Policy: ackproto.Latest, Position: s.Position}}
	}
	text := bytes.NewBufferString(describeReply(&f, reply))
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(file), encoder.Close()); err != nil {
		return nil, err
	}
	// The key's name comes from the reply, and must not pass for a ${VAR}.
	cfg, err := config.Parse("the config", text.Bytes())
	if err == nil && cfg.Feeds[0].Source.Key != s.Key {
		err = errors.New("the key's name cannot be written in a config file; name another key")
	}
	return text.Bytes(), err
}

// limitsFor raises each limit that the reply exceeds to twice what it needs.
func limitsFor(reply *httpsource.Reply) map[string]int {
	limits, defaults := map[string]int{}, hub.Limits{}.WithDefaults()
	if len(reply.Records) > defaults.Keys {
		limits["keys"] = 2 * len(reply.Records)
	}
	const overhead = 256 // for each key, beside its data
	var largest, total int
	for _, record := range reply.Records {
		largest = max(largest, len(record.Data))
		total += 2*len(record.Key) + len(record.Data) + overhead
	}
	if largest > defaults.EventBytes {
		limits["event_bytes"] = 2 * largest
	}
	if int64(total) > defaults.RetainedBytes {
		limits["retained_bytes"] = 2 * total
	}
	return limits
}

func describeReply(f *bridge.Feed, reply *httpsource.Reply) string {
	var comments strings.Builder
	comment := func(label, format string, args ...any) {
		// The reply's own text must neither end the comment nor steer a terminal.
		fmt.Fprintf(&comments, "# %-8s %s\n", label, strings.Map(func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return unicode.ReplacementChar
		}, fmt.Sprintf(format, args...)))
	}
	place, keys := "", len(reply.Records)
	if reply.Format == httpsource.JSON {
		place = " at " + cmp.Or(f.Source.Records, "the root")
	}
	comment("format:", "%s", reply.Format)
	comment("records:", "%d%s", keys+reply.Duplicates+reply.Keyless, place)
	comment("key:", "%s", keyName(f))
	comment("keys:", "%d distinct, %d duplicates, %d records without one", keys, reply.Duplicates, reply.Keyless)
	if keys > 0 {
		comment("sample:", "%.60s = %.400s", reply.Records[0].Key, reply.Records[0].Data)
	}
	return comments.String()
}

func keyName(f *bridge.Feed) string {
	switch {
	case f.Source.Key != "":
		return f.Source.Key
	case f.Source.Format == httpsource.GTFSRT:
		return httpsource.VehicleID
	case f.Source.PerKey():
		return "the one in the URL"
	default:
		return "each member's name"
	}
}

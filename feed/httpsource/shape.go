// Package httpsource fetches keyed records from an HTTP API that answers in
// JSON, CSV or GTFS-Realtime. A [Source] supplies the fetch function of a
// [feed.Poller], a [Parser] reads replies, and [Detect] works out their [Shape].
//
// A reply is taken whole or not at all: anything that looks like an error
// page, is cut short or holds no record is an error, never an empty result.
// No error quotes the URL, a header or a value from the reply, since any of
// them may hold a secret.
package httpsource

import "regexp"

// A Format is the syntax of a reply.
type Format string

// The formats. The empty Format stands for whichever of them a reply is in.
const (
	JSON   Format = "json"
	CSV    Format = "csv"
	GTFSRT Format = "gtfs-rt"
)

// A Shape says where a reply's records are and what to keep of them.
//
// A path is dotted, with numbers for array positions and `\.` for a dot within
// a name. In CSV it is a column's name, taken as written.
type Shape struct {
	Format Format
	// Encoding names the character set of a text reply. It defaults to UTF-8.
	// A byte order mark overrides it.
	Encoding string
	// Records is the path to the array or object of records in a JSON reply, by
	// default its root. In a per-key feed it may hold {key}.
	Records string
	// Key is the path to a record's key. It defaults to the member name where the
	// records are an object, and to vehicle_id in GTFS-Realtime.
	Key string
	// Fields are the paths to keep, by default all. Version is always kept.
	Fields []string
	// Ignore are the paths whose change alone is no news.
	Ignore []string
	// Version is the path to a number or time that grows with each update.
	Version string
	// Position is where a record's coordinates are, if not under a usual name.
	Position Position
	// AllowEmpty accepts a well-formed reply with no records. It defaults to
	// true for GTFS-Realtime only.
	AllowEmpty *bool
	// OK marks a successful JSON reply. It replaces the built-in test for error bodies.
	OK *Marker
}

// A Position holds the paths to a record's latitude and longitude.
type Position struct{ Lat, Lon string }

// A Marker is a path from a reply's root and the value it must have, written as
// in JSON but without quotes. An empty Value accepts any.
type Marker struct{ Field, Value string }

// A SettingError is a fault in one setting, named as in a gateway's config file.
type SettingError struct {
	Setting string
	Problem string // it never quotes the value, which may be a secret
}

func (e *SettingError) Error() string { return e.Setting + " " + e.Problem }

func badSetting(setting, problem string) error {
	return &SettingError{Setting: setting, Problem: problem}
}

func (s *Shape) validate() error {
	notJSON := s.Format == CSV || s.Format == GTFSRT
	switch {
	case !notJSON && s.Format != JSON && s.Format != "":
		return badSetting("format", "must be json, csv or gtfs-rt")
	case notJSON && s.Records != "":
		return badSetting("records", "applies only to json")
	case notJSON && s.OK != nil:
		return badSetting("ok", "applies only to json")
	case s.OK != nil && s.OK.Field == "":
		return badSetting("ok", "needs a field, as in {field: success, value: true}")
	}
	if _, err := s.charset(); err != nil {
		return badSetting("encoding", "must be a known character set, such as windows-1252")
	}
	return s.validatePaths()
}

// jsonPath matches $.data, data[] and rows[0], which would never find anything.
var jsonPath = regexp.MustCompile(`^\$(\.|$)|(^|[^\\])\[[\d*]*\]`)

func (s *Shape) validatePaths() error {
	if s.Format == CSV {
		return nil
	}
	for setting, paths := range map[string][]string{
		"records": {s.Records}, "key": {s.Key}, "version": {s.Version}, "fields": s.Fields, "ignore": s.Ignore,
	} {
		for _, text := range paths {
			if !parsePath(text).wellFormed() {
				return badSetting(setting, "takes dotted paths, such as data.bikes or rows.0")
			}
			if jsonPath.MatchString(text) {
				return badSetting(setting, `takes dotted paths such as rows.0, not JSONPath; write \[ or \$ where a name holds one`)
			}
		}
	}
	return nil
}

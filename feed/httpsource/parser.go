package httpsource

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	errNoRecords = errors.New("the reply holds no records; set allow_empty if the source can be empty")
	errNoRecord  = errors.New("the reply holds no record")
)

// paths holds a Shape's paths, compiled for one format.
type paths struct {
	key, version, lat, lon string   // gjson queries
	asked                  []string // the same, for Fields without Version
	fields, ignore         pathSet
}

func (s *Shape) compile(format Format) *paths {
	parse, key := parsePath, s.Key
	switch format {
	case CSV:
		parse = func(column string) path { return path{column} }
	case GTFSRT:
		key = cmp.Or(key, VehicleID)
	case JSON:
	}
	p := &paths{
		key: parse(key).query(), version: parse(s.Version).query(),
		lat: parse(s.Position.Lat).query(), lon: parse(s.Position.Lon).query(),
		fields: pathSet{}, ignore: pathSet{},
	}
	for _, field := range s.Fields {
		p.fields.add(parse(field))
		p.asked = append(p.asked, parse(field).query())
	}
	if len(s.Fields) > 0 && s.Version != "" {
		p.fields.add(parse(s.Version))
	}
	for _, field := range s.Ignore {
		p.ignore.add(parse(field))
	}
	return p
}

// A Parser reads replies of one Shape. It is safe for concurrent use.
type Parser struct {
	shape Shape
	paths map[Format]*paths
}

// NewParser checks shape, and reports a fault as a [*SettingError].
func NewParser(shape Shape) (*Parser, error) {
	if err := shape.validate(); err != nil {
		return nil, err
	}
	p := &Parser{shape: shape, paths: map[Format]*paths{}}
	for _, format := range []Format{JSON, CSV, GTFSRT} {
		p.paths[format] = shape.compile(format)
	}
	return p, nil
}

// Parse reads a bulk reply.
func (p *Parser) Parse(body []byte) (*Reply, error) {
	doc, records, err := p.open(body, "")
	if err != nil {
		return nil, err
	}
	reply := p.newReply(doc)
	if isEmpty(records) {
		if allow := p.shape.AllowEmpty; allow == nil && doc.format == GTFSRT || allow != nil && *allow {
			return reply, nil
		}
		return nil, errNoRecords
	}
	// Taken for records keyed by name, these members would replace every real key.
	if s := &p.shape; s.OK == nil && s.Records == "" && s.Key == "" && records.IsObject() && isEnvelope(records) {
		return nil, errors.New("the reply holds a status and no records; set ok if its members are records")
	}
	if err := reply.collect(records); err != nil {
		return nil, err
	}
	if len(reply.Records) == 0 {
		return nil, fmt.Errorf("none of the reply's %d records has a key at %q", reply.Keyless, cmp.Or(p.shape.Key, VehicleID))
	}
	return reply, reply.finish()
}

// ParseKey reads the reply to a request for one key. If the shape has a Key, the
// record is the one that matches. Otherwise it is the member named key, the only
// row of a table, or else all that is at the shape's Records.
func (p *Parser) ParseKey(body []byte, key string) (*Reply, error) {
	doc, records, err := p.open(body, key)
	if err != nil {
		return nil, err
	}
	if isEmpty(records) {
		return nil, errNoRecord
	}
	reply := p.newReply(doc)
	record, err := p.pick(doc, records, key)
	if err != nil {
		return nil, err
	}
	reply.add(key, record)
	reply.settle()
	return reply, reply.finish()
}

func (p *Parser) pick(doc document, records gjson.Result, key string) (gjson.Result, error) {
	if keyPath := p.paths[doc.format].key; keyPath != "" {
		if keyOf(get(records, keyPath)) == key {
			return records, nil
		}
		all := p.newReply(doc)
		err := all.collect(records)
		if i, found := all.Find(key); err == nil && found {
			return all.record(i), nil
		}
		return gjson.Result{}, fmt.Errorf("no record in the reply has this key at %q", cmp.Or(p.shape.Key, VehicleID))
	}
	if doc.format == CSV {
		if p.shape.Format != CSV || get(records, "1").Exists() {
			return gjson.Result{}, errors.New("the reply is text; if it is a table, set format to csv and key to its key column")
		}
		return get(records, "0"), nil
	}
	if member := (path{key}).in(records); records.IsObject() && member.Exists() {
		if isEmpty(member) {
			return gjson.Result{}, errNoRecord
		}
		return member, nil
	}
	return records, nil
}

// open decodes a reply, checks that it is no error body, and finds its records.
func (p *Parser) open(body []byte, key string) (document, gjson.Result, error) {
	doc, err := p.shape.decode(body)
	switch {
	case err != nil:
		return doc, gjson.Result{}, err
	case doc.format != JSON && (p.shape.Records != "" || p.shape.OK != nil):
		return doc, gjson.Result{}, errors.New("the reply is not JSON")
	case doc.format != JSON:
		return doc, doc.root, nil
	}
	at := parsePath(p.shape.Records)
	for i := range at {
		at[i] = strings.ReplaceAll(at[i], keyPlaceholder, key)
	}
	records := at.in(doc.root)
	// A root that carries the wanted key is a record, whatever its "status" says.
	isRecord := key != "" && p.shape.OK == nil && p.shape.Key != "" && len(at) == 0 &&
		keyOf(get(records, p.paths[JSON].key)) == key && !isFilled(get(records, "error"))
	if err := p.shape.checkSuccess(doc.root); err != nil && !isRecord {
		return doc, gjson.Result{}, err
	}
	if !records.Exists() {
		return doc, gjson.Result{}, fmt.Errorf("the reply has nothing at records path %q", p.shape.Records)
	}
	return doc, records, nil
}

func (p *Parser) newReply(doc document) *Reply {
	return &Reply{Format: doc.format, paths: p.paths[doc.format]}
}

package httpsource

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidwall/gjson"
)

const (
	// searchDepth is how deep in a reply the records are looked for.
	searchDepth = 6
	// sampleSize is how many records a guess rests on.
	sampleSize = 2000
)

// Detect completes hint with the format, records path and key of a bulk reply,
// and returns the reply as that shape reads it. Whatever hint sets is kept. For
// rows of values it also guesses the position, since no name gives it away.
func Detect(body []byte, hint Shape) (Shape, *Reply, error) {
	if err := hint.validate(); err != nil {
		return hint, nil, err
	}
	doc, err := hint.decode(body)
	if err != nil {
		return hint, nil, err
	}
	shape := hint
	shape.Format = doc.format
	switch doc.format {
	case JSON:
		err = shape.detectJSON(doc.root)
	case CSV:
		err = shape.detectColumn(doc.root)
	case GTFSRT:
		shape.detectVehicleKey(doc.root)
	}
	if err != nil {
		return hint, nil, err
	}
	parser, err := NewParser(shape)
	if err != nil {
		return hint, nil, err
	}
	reply, err := parser.Parse(body)
	return shape, reply, err
}

// DetectKey is Detect for the reply to a request for one key. Unless the reply
// lists records and that key is among them, the record is what hint makes it.
func DetectKey(body []byte, key string, hint Shape) (Shape, *Reply, error) {
	shape, listing, err := Detect(body, hint)
	if err != nil {
		shape = hint
	} else if _, found := listing.Find(key); !found {
		shape = hint
		shape.Format = listing.Format
	}
	parser, err := NewParser(shape)
	if err != nil {
		return hint, nil, err
	}
	reply, err := parser.ParseKey(body, key)
	if err != nil {
		return hint, nil, err
	}
	shape.Format = reply.Format
	return shape, reply, nil
}

var errNoKey = errors.New("no field tells the reply's records apart; name the key")

func (s *Shape) detectColumn(rows gjson.Result) error {
	if s.Key != "" {
		return nil
	}
	if isEmpty(rows) {
		return errors.New("the reply is not JSON or GTFS-Realtime, nor a table with any rows")
	}
	key := guessKey(sample(rows), "")
	if key == nil {
		return errNoKey
	}
	s.Key = key[0]
	return nil
}

// detectVehicleKey finds another key for a source that sends no vehicle ids.
func (s *Shape) detectVehicleKey(vehicles gjson.Result) {
	records := sample(vehicles)
	if s.Key != "" || len(records) == 0 {
		return
	}
	for _, key := range []string{"", "label", "license_plate", "trip_id"} {
		if 2*countDistinct(records, path{cmp.Or(key, VehicleID)}) >= len(records) {
			s.Key = key
			return
		}
	}
	s.Key = gtfsEntityID
}

// A collection is a place in a reply that could hold the records.
type collection struct {
	at    path
	key   path // nil for an object keyed by name
	value gjson.Result
	size  int
}

// A search looks for the collection with the most records.
type search struct {
	key     path // if it is given
	best    collection
	numbers collection // the best object of plain numbers, as a last resort
	unkeyed int        // the size of the largest array for which no key was found
}

func (s *Shape) detectJSON(root gjson.Result) error {
	if err := s.checkSuccess(root); err != nil {
		return err
	}
	find, start, depth := search{key: parsePath(s.Key)}, parsePath(s.Records), searchDepth
	if s.Records != "" {
		depth = 0
	}
	find.visit(start, start.in(root), depth)
	best := find.best
	switch {
	case find.unkeyed > best.size:
		return errNoKey
	case best.size == 0 && s.Records != "":
		return nil // the parser says what is wrong there
	case best.size == 0 && find.numbers.size == 0:
		return errors.New("the reply holds no records: no array or object of them was found")
	case best.size == 0:
		best = find.numbers
	}
	s.Records, s.Key = best.at.String(), best.key.String()
	if s.Position == (Position{}) {
		s.Position = guessPosition(sample(best.value))
	}
	return nil
}

func (s *search) visit(at path, v gjson.Result, depth int) {
	if !isContainer(v) || isEmpty(v) {
		return
	}
	records := sample(v)
	here := collection{at: at, value: v}
	for range v.ForEach {
		here.size++
	}
	isRecords := false
	switch {
	case v.IsArray() && mostly(records, isContainer), s.key != nil:
		here.key = s.keyFor(records, at)
		if isRecords = here.key != nil; !isRecords && v.IsArray() && areAlike(records) {
			s.unkeyed = max(s.unkeyed, here.size)
		}
	case v.IsObject():
		// A record's own members may be mostly lists, but are seldom all alike.
		isRecords = areAlike(records) && (mostly(records, gjson.Result.IsObject) || areEqualRows(records))
		if here.size > s.numbers.size && !slices.ContainsFunc(records, func(v gjson.Result) bool { return !isNumeric(v) }) {
			s.numbers = here
		}
	}
	// Among equals the innermost wins, since the outer ones are its envelope.
	if isRecords && (here.size > s.best.size || here.size == s.best.size && s.best.key == nil) {
		s.best = here
	}
	if depth == 0 || isRecords && (here.size > 1 || v.IsArray()) || v.IsArray() && here.size > 2 {
		return
	}
	for name, child := range v.ForEach {
		if name := nameOf(name); name != "" {
			s.visit(at.child(name), child, depth-1)
		}
	}
}

func (s *search) keyFor(records []gjson.Result, at path) path {
	switch {
	case s.key != nil && countDistinct(records, s.key) > 0:
		return s.key
	case s.key != nil || !areAlike(records):
		return nil
	case len(at) == 0:
		return guessKey(records, "")
	}
	return guessKey(records, at[len(at)-1])
}

func sample(collection gjson.Result) (records []gjson.Result) {
	for _, v := range collection.ForEach {
		if records = append(records, v); len(records) == sampleSize {
			break
		}
	}
	return records
}

// mostly reports whether test holds for more than half of the values.
func mostly(values []gjson.Result, test func(gjson.Result) bool) bool {
	passed := 0
	for _, v := range values {
		if test(v) {
			passed++
		}
	}
	return 2*passed > len(values)
}

// areAlike reports whether values look like records of one kind: rows, or
// objects that share a member.
func areAlike(values []gjson.Result) bool {
	isRow := func(v gjson.Result) bool { return v.IsArray() && !isEmpty(v) && !isContainer(get(v, "0")) }
	if mostly(values, isRow) {
		return true
	}
	shared := map[string]int{}
	for _, v := range values {
		if !v.IsObject() {
			continue
		}
		for name, member := range v.ForEach {
			if isEmpty(member) {
				continue
			}
			if shared[name.Str]++; 2*shared[name.Str] > len(values) {
				return true
			}
		}
	}
	return false
}

func areEqualRows(values []gjson.Result) bool {
	width := values[0].Get("#").Int()
	return !slices.ContainsFunc(values, func(v gjson.Result) bool { return !v.IsArray() || v.Get("#").Int() != width })
}

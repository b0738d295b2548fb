package httpsource

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	delimiters = ",;\t|"
	// headerRows is how far down the header may be, below titles and comments.
	headerRows = 50
	// maxExactDigits is the longest integer that every JSON reader keeps exact.
	maxExactDigits = 15
	// maxGrowth bounds the JSON made of a table, in which each row repeats the header.
	maxGrowth = 64
)

// lineEnds spares encoding/csv a lone CR, with which a whole table would pass for its header.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// csvToJSON rewrites a table as an array of objects. An empty cell is null, a
// plain number is a number with the same digits, and a key is always a string.
func csvToJSON(text []byte, key string) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errNotUTF8
	}
	text = asBytes(lineEnds.Replace(asString(text)))
	layout, found := findHeader(text, key)
	switch {
	case !found && key == "":
		return nil, errors.New("the reply is not JSON, CSV or GTFS-Realtime")
	case !found:
		return nil, fmt.Errorf("the reply is not a table with a column %q", key)
	}
	names, err := columnNames(layout.header)
	if err != nil {
		return nil, err
	}
	out := append(make([]byte, 0, 2*len(text)), '[')
	rows := newRows(text[layout.end:], layout.delimiter)
	lineOffset := bytes.Count(text[:layout.end], []byte("\n"))
	for {
		row, err := rows.next()
		if errors.Is(err, io.EOF) {
			return append(bytes.TrimSuffix(out, []byte(",")), ']'), nil
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("the reply's CSV is malformed on line %d: %w", lineOffset+malformed.StartLine, malformed.Err)
		}
		if len(row) < len(names) || !isBlank(row[len(names):]) {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("the reply's CSV has %d cells on line %d and %d in its header: it is cut short or malformed",
				len(row), lineOffset+line, len(names))
		}
		if !slices.Equal(row[:len(names)], layout.header) {
			out = append(appendRow(out, names, row, key), ',')
		}
		if len(out) > maxGrowth*len(text) {
			return nil, fmt.Errorf("the reply's CSV would grow more than %d times as JSON", maxGrowth)
		}
	}
}

// rows reads a table's rows with their cells trimmed, skipping blank ones.
type rows struct{ *csv.Reader }

func newRows(text []byte, delimiter rune) rows {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = delimiter, -1, true
	r.TrimLeadingSpace = delimiter != '\t' // it would swallow empty cells
	return rows{r}
}

func (r rows) next() ([]string, error) {
	for {
		row, err := r.Read()
		if err != nil {
			return nil, err
		}
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		if !isBlank(row) {
			return row, nil
		}
	}
}

func isBlank(cells []string) bool { return filled(cells) == 0 }

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// A tableLayout is a table's delimiter and header.
type tableLayout struct {
	delimiter rune
	header    []string
	end       int64 // where the rows start
}

// findHeader picks, among the first rows under every delimiter, the one with the
// most names. If key is set, it must be one of them.
func findHeader(text []byte, key string) (best tableLayout, found bool) {
	most := 1
	for _, delimiter := range delimiters {
		rows := newRows(text, delimiter)
		for range headerRows {
			row, err := rows.next()
			if errors.Is(err, io.EOF) {
				break
			}
			if key != "" && !slices.Contains(row, key) {
				continue
			}
			if n := filled(row); n > most {
				for row[len(row)-1] == "" {
					row = row[:len(row)-1]
				}
				best, most = tableLayout{delimiter, slices.Clone(row), rows.InputOffset()}, n
			}
			if slices.ContainsFunc(row, isNumber) && most > 1 {
				break // the data has begun
			}
		}
	}
	return best, most > 1
}

// columnNames calls a column that has no name by its position.
func columnNames(header []string) ([]string, error) {
	names, seen := slices.Clone(header), make(map[string]int, len(header))
	for i := range names {
		if names[i] == "" {
			names[i] = strconv.Itoa(i)
		}
		if first, repeated := seen[names[i]]; repeated {
			return nil, fmt.Errorf("the reply's CSV gives columns %d and %d the same name", first+1, i+1)
		}
		seen[names[i]] = i
	}
	return names, nil
}

func appendRow(dst []byte, names, row []string, key string) []byte {
	dst = append(dst, '{')
	for i, name := range names {
		dst = appendName(dst, name)
		switch cell := row[i]; {
		case cell == "":
			dst = append(dst, "null"...)
		case name != key && isQuantity(cell):
			dst = append(dst, cell...)
		default:
			dst = appendString(dst, cell)
		}
	}
	return append(dst, '}')
}

// isQuantity tells numbers from the identifiers that resemble them: 007, 4e1234
// and integers that a browser would round.
func isQuantity(cell string) bool {
	if !isNumber(cell) {
		return false
	}
	unsigned := strings.TrimPrefix(cell, "-")
	return strings.ContainsAny(unsigned, ".+-") || len(unsigned) <= maxExactDigits && !strings.ContainsAny(unsigned, "eE")
}

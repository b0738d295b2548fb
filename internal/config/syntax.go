package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readDocuments returns the root of each document that is not empty.
func readDocuments(data []byte) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !isNull(root) {
			roots = append(roots, root)
		}
	}
}

// syntaxFault puts an error of readDocuments on the first line by which it
// shows. The library gives no line for some, and the enclosing block's for others.
func syntaxFault(data []byte, err error) error {
	lines := bytes.SplitAfter(data, []byte("\n"))
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, earlier := readDocuments(bytes.Join(lines[:i+1], nil))
		return earlier != nil && earlier.Error() == err.Error()
	})
	if bytes.Contains(bytes.Join(lines[max(index-1, 0):index+1], nil), []byte("\u00a0")) {
		return &lineError{index + 1, "this line or the one before holds a no-break space, as text from a web page does: type a plain one"}
	}
	return &lineError{index + 1, explain(err)}
}

var libraryPrefix = regexp.MustCompile(`^yaml: (unmarshal errors:\s*)?(line \d+: )?`)

// explain words the library's errors by what to change.
func explain(err error) string {
	problem := libraryPrefix.ReplaceAllString(err.Error(), "")
	switch {
	case strings.Contains(problem, "unknown anchor"), strings.Contains(problem, "expected alphabetic or numeric"):
		return `a value that starts with * needs quotes, as in "*", unless it names an anchor above`
	case strings.Contains(problem, "UTF-8"):
		return "the file must be saved as UTF-8"
	case strings.Contains(problem, "cannot start any token"), strings.Contains(problem, "tab character"):
		return "indent with spaces, not tabs, and put quotes around a value that starts with @, ` or %"
	default:
		return problem + ": check the indentation, and put quotes around a value that holds ${...} or a colon and a space"
	}
}

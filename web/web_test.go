package web

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(opts Options, target string, header ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, target, nil)
	if len(header) == 2 {
		request.Header.Set(header[0], header[1])
	}
	reply := httptest.NewRecorder()
	Handler(opts).ServeHTTP(reply, request)
	return reply
}

func TestRoutes(t *testing.T) {
	for target, want := range map[string]string{
		"/":               "text/html",
		"/console":        "text/html",
		"/client.js":      "text/javascript",
		"/pages/base.css": "text/css",
		SettingsPath:      "application/json",
	} {
		reply := get(Options{}, target)
		if got := reply.Header().Get("Content-Type"); reply.Code != http.StatusOK || !strings.HasPrefix(got, want) {
			t.Errorf("%s: %d %s, want %s", target, reply.Code, got, want)
		}
		if again := get(Options{}, target, "If-None-Match", reply.Header().Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s with its ETag: %d", target, again.Code)
		}
	}
	for _, target := range []string{"/pages/", "/web.go", "/test/link.test.js", "/demo/slow-reader", "/pages/../demo/guide.js"} {
		if code := get(Options{}, target).Code; code != http.StatusNotFound {
			t.Errorf("%s: %d, want 404", target, code)
		}
	}
}

// This needs no browser, so it catches a file that was moved or not embedded
// wherever Go's tests run.
func TestEveryReferenceIsServed(t *testing.T) {
	reference := regexp.MustCompile(`(?:from |import\(|src=|href=)"([^"]+\.\w+)"`)
	checked := 0
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := files.ReadFile(name)
		for _, match := range reference.FindAllSubmatch(source, -1) {
			checked++
			if target := path.Join("/", path.Dir(name), string(match[1])); get(Options{Demo: true}, target).Code != http.StatusOK {
				t.Errorf("%s refers to %s, which is not served", name, target)
			}
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d references: %v", checked, err)
	}
}

func TestPolicyAdmitsOnlyTheTileServer(t *testing.T) {
	for tiles, want := range map[string]string{
		"":                                    "img-src 'self';",
		"/tiles/{z}/{x}/{y}":                  "img-src 'self';",
		"https://t.example/{z}?key=secret":    "img-src 'self' https://t.example;",
		"http://{s}.t.example:81/{z}/{x}":     "img-src 'self' http://*.t.example:81;",
		"https://t.example; script-src */{z}": "img-src 'self';",
	} {
		policy := get(Options{Tiles: tiles}, "/").Header().Get("Content-Security-Policy")
		if !strings.Contains(policy, want) || strings.Contains(policy, "unsafe") {
			t.Errorf("tiles %q: policy %q, want %q", tiles, policy, want)
		}
	}
}

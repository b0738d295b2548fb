package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const tokenSecret = "a-secret-that-is-32-bytes-or-more"

// printedBy runs a command that ends by itself, and returns its output or else its error.
func printedBy(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), args, &stdio{in: strings.NewReader(""), out: &out, err: t.Output()}); err != nil {
		return "error: " + err.Error()
	}
	return out.String()
}

func wantPrinted(t *testing.T, want string, args ...string) {
	t.Helper()
	if got := printedBy(t, args...); !strings.Contains(got, want) {
		t.Errorf("gateway %s:\ngot  %s\nwant %s", strings.Join(args, " "), got, want)
	}
}

func savedConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHelpAndVersion(t *testing.T) {
	wantPrinted(t, "Run the gateway.")
	wantPrinted(t, "GATEWAY_LISTEN", "serve", "--help")
	wantPrinted(t, `did you mean "serve"`, "serv")
	wantPrinted(t, "gateway "+currentVersion()+" go1.", "version")
}

func TestCheckAndServeGiveTheSameVerdict(t *testing.T) {
	good, bad := savedConfig(t, "topics: [{match: a, policy: wait}]"), savedConfig(t, "drain: 1s\nlisen: :80")
	wantPrinted(t, "is valid (rules: 1, feeds: 0)", "check", good)
	wantPrinted(t, "error: "+bad+": line 2: lisen", "check", bad)
	wantPrinted(t, "error: "+bad+": line 2: lisen", "serve", "--config", bad)
	wantPrinted(t, "error: name the file", "check")
	t.Setenv("GATEWAY_CONFIG", good)
	wantPrinted(t, "is valid", "check")
}

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	// Without a secret each of these addresses is refused, by name.
	t.Setenv(apiKeyVariable, "")
	t.Setenv(jwtSecretVariable, "")
	file := savedConfig(t, "listen: :1")
	wantPrinted(t, "on :1: set GATEWAY_API_KEY", "serve", "--config", file)
	t.Setenv("GATEWAY_LISTEN", ":2")
	wantPrinted(t, "on :2: set", "serve", "--config", file)
	wantPrinted(t, "on :3: set", "serve", "--config", file, "--listen", ":3")
}

package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/internal/auth"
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

func TestTokenGrantsWhatItsFlagsSay(t *testing.T) {
	t.Setenv(jwtSecretVariable, tokenSecret)
	token := printedBy(t, "token", "--sub", "ada", "--subscribe", "chat.*,news", "--subscribe", "fleet", "--publish", "chat.7", "--ttl", "2d")
	authority, err := auth.New(t.Context(), auth.Config{JWTSecret: tokenSecret}, nil, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	grant, err := authority.Authenticate(strings.TrimSuffix(token, "\n"))
	if err != nil {
		t.Fatal(token, err)
	}
	if grant.Subject() != "ada" || time.Until(grant.ExpiresAt()).Round(time.Hour) != 48*time.Hour ||
		!grant.MaySubscribe("chat.8") || !grant.MaySubscribe("news") || !grant.MaySubscribe("fleet") ||
		!grant.MayPublish("chat.7") || grant.MayPublish("chat.8") {
		t.Errorf("got %+v", grant)
	}
}

func TestTokenRefusesToPrintAUselessOne(t *testing.T) {
	t.Setenv(jwtSecretVariable, "")
	wantPrinted(t, "error: set GATEWAY_JWT_SECRET", "token", "--sub=ada", "--publish=a")
	t.Setenv(jwtSecretVariable, "short")
	wantPrinted(t, "needs at least 32", "token", "--sub=ada", "--publish=a")
	t.Setenv(jwtSecretVariable, tokenSecret)
	wantPrinted(t, "--sub", "token", "--publish=a")
	wantPrinted(t, "reserved", "token", "--sub=api-key", "--publish=a")
	wantPrinted(t, "would allow nothing", "token", "--sub=ada")
	wantPrinted(t, "matches no topic", "token", "--sub=ada", "--publish=chat/#")
	wantPrinted(t, "--ttl must be", "token", "--sub=ada", "--publish=a", "--ttl=60")
}

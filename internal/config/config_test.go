package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
)

func sample(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/gateway.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustParse(t *testing.T, text string) File {
	t.Helper()
	c, err := Parse("gateway.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSettingsReachTheirFields(t *testing.T) {
	c := mustParse(t, sample(t))
	wantEqual(t, c.Topics, []hub.Rule{
		{Match: "fleet.*", Policy: ackproto.Latest, TTL: 10 * time.Minute, Position: hub.PositionPaths{Lat: "at.lat", Lon: "at.lon"}, Public: true},
		{Match: "chat.*", Policy: ackproto.Disconnect, Window: 1024, Queue: 10000, RetainBytes: 8 << 20, RetainAge: 7 * 24 * time.Hour},
	})
	wantEqual(t, []any{c.Listen, c.Drain, c.Auth.Audience}, []any{"127.0.0.1:9000", 20 * time.Second, "spillway"})
	wantEqual(t, []any{c.Limits.Socket.Connections, c.Limits.HTTP.TransferTimeout}, []any{5000, 30 * time.Second})
	wantEqual(t, mustParse(t, "topics: [{match: a, policy: latest, version: at.time, sender: true, presence: true, compress: false}]").Topics,
		[]hub.Rule{{Match: "a", Policy: ackproto.Latest, Version: "at.time", Sender: true, Presence: true, Uncompressed: true}})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := sample(t)
	for name, saved := range map[string]string{
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"no final newline":  strings.TrimSpace(text),
		"document markers":  "# ours\n---\n" + text + "\n\n---\n",
		"empty settings":    text + "tls:\ntiles:\n",
		"quoted and spaced": strings.NewReplacer("1024", `"1_024"`, "8MiB", "8 mib", "true", "yes", "7d", "168h").Replace(text),
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, mustParse(t, saved), mustParse(t, text)) })
	}
	wantEqual(t, mustParse(t, "# nothing yet\n"), File{})
}

func TestAFileWithoutSettingsIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "gateway.yaml")
	for text, refused := range map[string]bool{"": true, "\ufeff\r\n": true, "# soon\n---\n": true, "{}": false} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); (err != nil) != refused || refused && !strings.Contains(err.Error(), "has no settings") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestErrorsNameTheirLine(t *testing.T) {
	t.Setenv("A_SECRET", "hunter2")
	const rule = "topics:\n  - match: a\n    policy: wait\n"
	for text, want := range map[string]string{
		"\nlisen: :80":              "line 2: lisen is not a setting here",
		"listen: 8080":              "line 1: listen must be HOST:PORT",
		"drain: 1s\ndrain: 2s":      "line 2: drain is already set on line 1",
		"drain: 1s\n---\ndrain: 2s": "line 3: a second document",
		"drain:\u00a01s\ntiles:":    "line 2: this line or the one before holds a no-break space",
		"- a":                       "line 1: expected settings",
		"topics:\n\t- match: a":     "line 2: indent with spaces",
		"drain: 1s\nlimits:\n  keys: 1\n  topics: 1\n deletes: 1\ntiles:": "line 5: did not find expected key",
		"topics:\n  - match: *\n    policy: wait":                         "line 2: a value that starts with * needs quotes",
		"topics:\n  - policy: wait\n    match: *-eu":                      "line 3: a value that starts with * needs quotes",
		"origins: [*]":                                   "line 1: a value that starts with * needs quotes",
		"drain: 1s\ntiles_credit: caf\xe9":               "line 2: the file must be saved as UTF-8",
		"topics:\n  match: a":                            "line 1: topics must be a list",
		"topics:\n  - match: a":                          "line 2: policy is missing",
		"topics:\n  - match: a\n    policy: drop":        "line 3: policy must be wait, latest or disconnect",
		"topics:\n  - match: a/b\n    policy: wait":      "line 2: match must be a topic name",
		rule + "    window: 0":                           "line 4: window must be a whole number",
		rule + "    queue: 9999999999":                   "line 4: queue must be a whole number",
		rule + "    ack_timeout: 30":                     "line 4: ack_timeout must be a time",
		rule + "    retain_age: 60000d":                  "line 4: retain_age must be a time",
		rule + "    retain_bytes: 5M":                    "line 4: retain_bytes must be a size",
		rule + "    durable: maybe":                      "line 4: durable must be true or false",
		rule + "    durable: '~'":                        "line 4: durable must be true or false",
		rule + "    version: at":                         "line 4: version applies only to",
		rule + "    ttl: 1m":                             "line 4: ttl applies only to",
		rule + "    public: true":                        "line 4: a wait topic cannot be public",
		rule + "    window: ${A_SECRET}":                 "line 4: window must be",
		rule + "    window: ${NOT_SET_ANYWHERE}":         "line 4: window uses ${NOT_SET_ANYWHERE}, which is not set",
		rule + "  - {match: a, policy: latest}":          "line 4: this rule can never apply",
		"origins:\n  - https://a.example\n  - b.example": "line 3: origins must be a list of origins",
		"origins: [https://a.example/app]":               "line 1: origins must be",
		"origins: ['https://*example.com']":              "line 1: origins must be",
		"tiles: https://tiles.example/":                  "line 1: tiles must be a URL with {z}",
		"tls:\n  cert: a.pem":                            "line 2: key is missing",
		"tls:\n  cert: ''\n  key: a.pem":                 "line 2: cert must be the path",
		"auth:\n  api_key: hunter2":                      "line 2: api_key does not belong in the file",
		"auth:\n  jwks_url: https://idp.example/":        "line 2: auth.jwks_url needs auth.issuer",
		"limits:\n  connections: -1":                     "line 2: connections must be",
	} {
		_, err := Parse("gateway.yaml", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "gateway.yaml: "+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestAVariableIsAValueAndNeverYAML(t *testing.T) {
	t.Setenv("CREDIT", "a: b # ${PORT}\nlisten: :80")
	t.Setenv("PORT", "9000")
	c := mustParse(t, "tiles_credit: ${CREDIT} for $5\nlisten: 127.0.0.1:${PORT}")
	wantEqual(t, c, File{Config: Config{TilesCredit: "a: b # ${PORT}\nlisten: :80 for $5"}, Listen: "127.0.0.1:9000"})
}

func TestRulesShareSettingsThroughAnchors(t *testing.T) {
	c := mustParse(t, "topics:\n  - &base {match: a, policy: wait, window: 7}\n  - {<<: *base, match: b}")
	wantEqual(t, c.Topics[1], hub.Rule{Match: "b", Policy: ackproto.Wait, Window: 7})
}

func TestOriginsAreKeptAsBrowsersSendThem(t *testing.T) {
	c := mustParse(t, `origins: [HTTPS://App.Example:443/, "http://localhost:*", "https://*.example.com", "http://[::1]:80", "*"]`)
	wantEqual(t, c.Origins, []string{"https://app.example", "http://localhost:*", "https://*.example.com", "http://[::1]", "*"})
}

func TestCertificatesAreFoundFromTheFile(t *testing.T) {
	dir, absolute := t.TempDir(), filepath.Join(t.TempDir(), "key.pem")
	path := filepath.Join(dir, "gateway.yaml")
	if err := os.WriteFile(path, []byte("tls:\n  cert: cert.pem\n  key: "+absolute), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path)
	wantEqual(t, []any{c.TLS, err}, []any{TLS{filepath.Join(dir, "cert.pem"), absolute}, nil})
}

func TestTheFilesForNATSAreFoundFromTheFile(t *testing.T) {
	dir := t.TempDir()
	path, want := filepath.Join(dir, "gateway.yaml"), filepath.Join(dir, "f")
	if err := os.WriteFile(path, []byte("store: {nats: {credentials: f, nkey: f, ca: f, tls: {cert: f, key: f}}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path)
	s := c.Store
	wantEqual(t, []any{s.Credentials, s.NKey, s.CA, s.Cert, s.Key, err}, []any{want, want, want, want, want, nil})
}

func TestImpliedRules(t *testing.T) {
	const feed = "feeds:\n  - {name: f, topic: bikes, url: 'https://bikes.example/'}\n"
	bikes := hub.Rule{Match: "bikes", Policy: ackproto.Latest}
	for text, want := range map[string][]hub.Rule{
		feed: {bikes, {Match: "*", Policy: ackproto.Disconnect}},
		feed + "topics: [{match: a, policy: wait}]":  {{Match: "a", Policy: ackproto.Wait}, bikes},
		feed + "topics: [{match: b*, policy: wait}]": {{Match: "b*", Policy: ackproto.Wait}},
	} {
		c := mustParse(t, text)
		wantEqual(t, c.Rules(), want)
	}
}

// The manual's table of limits gives every limit, with a default that reads
// back as the real one.
func TestTheManualStatesEveryLimitsDefault(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(manual), "## Limits")
	table, _, _ = strings.Cut(table, "\n## ")
	text := []string{"limits:"}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `([^`]+)`").FindAllStringSubmatch(table, -1) {
		text = append(text, row[1]+": "+row[2])
	}
	wantEqual(t, mustParse(t, strings.Join(text, "\n  ")).Limits, Limits{}.WithDefaults())
}

var namesALine = regexp.MustCompile(`^f: line \d+: `)

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample(f)))
	f.Add([]byte("topics:\n  - &a {match: a, policy: wait, <<: *a}\n  - {<<: [*a], match: '${HOME}'}\n---\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := Parse("f", text)
		if err != nil {
			if !namesALine.MatchString(err.Error()) {
				t.Errorf("the error names no line: %v", err)
			}
			return
		}
		for _, rule := range c.Rules() {
			rule = rule.WithDefaults()
			if !IsPattern(rule.Match) || !slices.Contains(policies, rule.Policy) || min(rule.Window, rule.Queue, rule.Retain) < 1 ||
				rule.Policy == ackproto.Wait && rule.Public {
				t.Errorf("accepted the rule %+v", rule)
			}
		}
	})
}

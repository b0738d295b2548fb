package auth

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
)

const (
	nextKey    = "the-api-key-that-comes-next"
	nextSecret = "the-secret-that-comes-next-32-bytes"
)

func reload(t *testing.T, a *Authority, config Config) {
	t.Helper()
	commit, err := a.Reload(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	commit()
}

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestBothSecretsOfEachKindComeFromTheEnvironment(t *testing.T) {
	file := filepath.Join(t.TempDir(), "monitor")
	save(t, file, "\ufeff# the key of the first Prometheus\r\nthe-first-monitor-key \r\n#a-former-monitor-key\r\n\r\nthe-second-monitor-key")
	for name, value := range map[string]string{
		"GATEWAY_API_KEY": testKey, "GATEWAY_API_KEY_2": nextKey, "GATEWAY_MONITOR_KEY_FILE": file,
		"GATEWAY_JWT_SECRET": testSecret, "GATEWAY_JWT_SECRET_2": nextSecret,
	} {
		t.Setenv(name, value)
	}
	var config Config
	config.ReadEnvironment()
	a := newAuthority(t, config)
	for _, credential := range []string{
		testKey, nextKey, "the-first-monitor-key", "the-second-monitor-key",
		hs256(t, nil), sign(t, jwt.SigningMethodHS256, []byte(nextSecret), "", nil),
	} {
		wantVerdict(t, a, credential, "")
	}
	wantVerdict(t, a, "# the key of the first Prometheus", "neither")
	wantVerdict(t, a, "#a-former-monitor-key", "neither")
}

func TestARotationEndsOnlyWhatWasTakenAway(t *testing.T) {
	folder := t.TempDir()
	config := Config{APIKeyFile: filepath.Join(folder, "keys"), JWTSecretFile: filepath.Join(folder, "secrets")}
	save(t, config.APIKeyFile, testKey+"\n")
	save(t, config.JWTSecretFile, testSecret+"\n")
	var rechecks []string
	a := newAuthorityWith(t, config, Options{Recheck: func(subject string) { rechecks = append(rechecks, subject) }})
	oldKey, oldToken := mustGrant(t, a, testKey), mustGrant(t, a, hs256(t, nil))

	save(t, config.APIKeyFile, testKey+"\n"+nextKey)
	save(t, config.JWTSecretFile, testSecret+"\n"+nextSecret)
	reload(t, a, config)
	newKey, newToken := mustGrant(t, a, nextKey), mustGrant(t, a, sign(t, jwt.SigningMethodHS256, []byte(nextSecret), "", nil))
	wantKept := func(grants ...*Grant) {
		t.Helper()
		for _, g := range grants {
			if again, err := a.Recheck(g); err != nil || again.Subject() != g.Subject() || again.MayOperate() != g.MayOperate() {
				t.Errorf("%q lost its grant: %v", g.Subject(), err)
			}
		}
	}
	wantKept(oldKey, oldToken, newKey, newToken, a.Anonymous())

	save(t, config.APIKeyFile, nextKey)
	save(t, config.JWTSecretFile, nextSecret)
	reload(t, a, config)
	wantKept(newKey, newToken)
	if _, err := a.Recheck(oldToken); !errors.Is(err, ErrExpired) {
		t.Errorf("the old token must make its client get another, but got %v", err)
	}
	if _, err := a.Recheck(oldKey); err == nil || errors.Is(err, ErrExpired) {
		t.Errorf("the old key must be refused, but got %v", err)
	}
	if !slices.Equal(rechecks, []string{"", ""}) {
		t.Errorf("asked for the rechecks %q", rechecks)
	}
}

func TestAReloadThatFailsChangesNothing(t *testing.T) {
	a := newAuthority(t, Config{APIKey: testKey})
	file := filepath.Join(t.TempDir(), "secrets")
	for text, want := range map[string]string{
		"\n": "holds no secret", testSecret + "\nhunter2": "line 2 of GATEWAY_JWT_SECRET_FILE", "\xff\xfea\x00": "UTF-8",
	} {
		save(t, file, text)
		_, err := a.Reload(t.Context(), Config{APIKey: nextKey, JWTSecretFile: file})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
	if _, err := a.Reload(t.Context(), Config{}); err == nil {
		t.Error("a reload turned access control off")
	}
	if _, err := a.Reload(t.Context(), Config{APIKey: nextKey}); err != nil { // and no commit
		t.Error(err)
	}
	wantVerdict(t, a, testKey, "")
	wantVerdict(t, a, nextKey, "not the API key")
}

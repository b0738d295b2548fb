package main

import (
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/auth"
)

const jwtSecretVariable = "GATEWAY_JWT_SECRET"

func TestTokenGrantsWhatItsFlagsSay(t *testing.T) {
	t.Setenv(jwtSecretVariable, tokenSecret)
	token := printedBy(t, "token", "--sub", "ada", "--subscribe", "chat.*,news", "--subscribe", "fleet", "--publish", "chat.7", "--ttl", "2d",
		"--subscribe-view", `vans={"where":{"customer":["acme","a=b"]}}`, "--publish-view", `vans={"keys":["van-7","van-8"]}`,
		"--info", `{"name": "Ada"}`, "--issuer", "shop", "--audience", "gateway")
	authority, err := auth.New(t.Context(), auth.Config{JWTSecret: tokenSecret, Issuer: "shop", Audience: "gateway"}, auth.Options{
		Rule: func(string) (hub.Rule, error) { return hub.Rule{Policy: ackproto.Latest}, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	grant, err := authority.Authenticate(strings.TrimSuffix(token, "\n"))
	if err != nil {
		t.Fatal(token, err)
	}
	if grant.Subject() != "ada" || time.Until(grant.ExpiresAt()).Round(time.Hour) != 48*time.Hour || string(grant.Info()) != `{"name":"Ada"}` {
		t.Errorf("got %+v", grant)
	}
	for topic, want := range map[string]struct {
		subscribe, publish bool
		views              int
	}{"chat.8": {true, false, 0}, "news": {true, false, 0}, "fleet": {true, false, 0}, "chat.7": {true, true, 0}, "vans": {true, true, 1}} {
		read, subscribe := grant.Subscribe(topic)
		written, publish := grant.Publish(topic)
		if subscribe != want.subscribe || publish != want.publish || len(read) != want.views || len(written) != want.views {
			t.Errorf("%s: subscribe %t in %d views, publish %t in %d", topic, subscribe, len(read), publish, len(written))
		}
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
	wantPrinted(t, "--info must be JSON", "token", "--sub=ada", "--publish=a", "--info=Ada")
	wantPrinted(t, "--subscribe-view must be", "token", "--sub=ada", "--subscribe-view=fleet")
	wantPrinted(t, "matches no topic", "token", "--sub=ada", `--subscribe-view=fleet/#={"keys":["a"]}`)
	wantPrinted(t, "Keys", "token", "--sub=ada", `--publish-view=fleet={"Keys":["a"]}`)
}

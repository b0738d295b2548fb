package acceptance

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/internal/jetstream/natstest"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// startGuarded returns two gateways with access control that share their topics.
// Outside a cluster they are one and the same.
func (b backend) startGuarded(t *testing.T, rule string) (here, there *harness.Gateway) {
	t.Helper()
	config := harness.Config{AccessControl: true, YAML: fmt.Sprintf("topics: [{match: '*', durable: %v, %s}]\n", b.durable, rule)}
	if !b.cluster {
		here = config.Start(t)
		return here, here
	}
	config.YAML += fmt.Sprintf("store: {nats: {url: %q}}\n", natstest.Start(t, 1).URL)
	return config.Start(t), config.Start(t)
}

func readWith(gateway *harness.Gateway, token, topic string) error {
	return gateway.With("Authorization", "Bearer "+token).Do(http.MethodGet, "/v1/topics/"+topic, nil, nil)
}

func TestARevokedUserIsGoneFromEveryNodeUntilSheHasANewToken(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b backend) {
		const ada = "auth0|ada/ä * >.%"
		here, there := b.startGuarded(t, "policy: disconnect")
		tokenOf := func(subject string) string {
			return there.Token(harness.Grant{Subject: subject, Subscribe: []string{"t"}})
		}
		old := tokenOf(ada)
		hers := there.ConnectWith("", old).Subscribe(ackproto.ClientMessage{Topic: "t"})
		his := there.ConnectWith("", tokenOf("bob")).Subscribe(ackproto.ClientMessage{Topic: "t"})

		require(t, here.Do(http.MethodPost, "/v1/subjects/"+url.PathEscape(ada)+"/revoke", nil, nil))
		require(t, readWith(there, tokenOf(ada), "t"))
		wantClose(t, hers.Socket, ackproto.CauseTokenExpired, "revoked")
		wantClose(t, there.ConnectWith("", old), ackproto.CauseTokenExpired, "revoked")
		here.Publish("t", 1)
		wantData(t, his.Take(1), "1")
		his.Close()

		if b.durable || b.cluster {
			there.Restart()
			wantRefusal(t, readWith(there, old, "t"), ackproto.Unauthorized, "revoked")
			require(t, readWith(there, tokenOf(ada), "t"))
		}
	})
}

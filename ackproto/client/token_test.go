package client_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
)

func TestWhatIsForbiddenGetsOneMoreTryWithANewToken(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		c, p := s.authenticated("one", "two", "three", "four")
		subscription := startSubscribing(t, c, client.Reader{OnEvent: new(worker).onEvent})
		p.hears(subscribe)
		p.say(refused(ackproto.Forbidden))
		p.hears(auth("two"))
		p.say(validForAnHour())
		p.hears(subscribe)
		p.say(subscribed(ackproto.Disconnect, "e", 0))
		must(subscription())(t)

		receipt := start(func() (ackproto.Receipt, error) { return c.Publish(t.Context(), "t", hello.Events...) })
		p.hears(publish(1, 1))
		p.say(failed(1, ackproto.Forbidden))
		p.hears(auth("three"))
		p.say(validForAnHour())
		p.hears(publish(2, 2))
		p.say(failed(2, ackproto.Forbidden))
		if _, err := receipt(); code(err) != ackproto.Forbidden {
			t.Errorf("the second refusal gave %v", err)
		}
		p.hearsNothing()
	})
}

func TestRefreshTokenWaitsForTheGatewayAndMovesTheNextRefresh(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		c, p := s.authenticated("one", "two", "three")
		refreshed := start(func() (bool, error) { return true, c.RefreshToken(t.Context()) })
		p.hears(auth("two"))
		// By this machine's clock, the token expired long ago.
		p.say(`{"op":"authenticated","expires_at":1000,"expires_in":600000}`)
		must(refreshed())(t)
		issuedAt := time.Now()
		if p.hears(auth("three")); time.Since(issuedAt) != 5*time.Minute {
			t.Errorf("the next refresh came after %v", time.Since(issuedAt))
		}
	})
}

func TestATokenCallThatHangsIsGivenUp(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		calls := 0
		dialed := start(func() (*client.Client, error) {
			return s.dial(client.Options{Token: func(ctx context.Context) (string, error) {
				if calls++; calls == 2 {
					<-ctx.Done()
					return "", ctx.Err()
				}
				return fmt.Sprint(calls), nil
			}})
		})
		p := <-s.peers
		p.say(validForAnHour())
		must(dialed())(t)
		p.hears(auth("1"), auth("3"))
	})
}

func TestACookieIsSentAgainAfterItsExpiryAndOnRefreshToken(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		c, p := s.connect(client.Options{})
		p.say(`{"op":"heartbeat"}`)
		p.closeWith(4402, "token_expired")
		<-s.peers
		err := c.RefreshToken(t.Context())
		if synctest.Wait(); err != nil || len(s.peers) != 1 {
			t.Errorf("RefreshToken gave %v and %d new sockets", err, len(s.peers))
		}
	})
}

func TestEachHandshakeHasTheSameIDAndOffersCompression(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		_, p := s.connect(client.Options{})
		p.closeWith(4503, "unavailable")
		first, second := p.handshake, (<-s.peers).handshake
		if id := first.FormValue("client"); id == "" || second.FormValue("client") != id {
			t.Errorf("connected to %s and then %s", first.URL, second.URL)
		}
		if offer := first.Header.Get("Sec-WebSocket-Extensions"); !strings.HasPrefix(offer, "permessage-deflate") {
			t.Errorf("offered %q", offer)
		}
	})
}

package client_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
)

func publish(id, errors int) string {
	return fmt.Sprintf(`{"op":"publish","topic":"t","events":[{"data":"hello"}],"id":%d,"errors":%d}`, id, errors)
}

func failed(id int, code ackproto.Code) string {
	return fmt.Sprintf(`{"op":"error","topic":"t","id":%d,"code":%q,"message":"no"}`, id, code)
}

func TestNothingIsSentBehindAFailureUntilItHasBeenReturned(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		c, p := s.connect(client.Options{})
		must(c.Send(t.Context(), hello))(t)
		p.say(failed(1, ackproto.WaitTimeout))
		if _, err := c.Send(t.Context(), hello); code(err) != ackproto.WaitTimeout {
			t.Errorf("behind a failure that nobody had seen, Send gave %v", err)
		}

		seen := must(c.Send(t.Context(), hello))(t)
		must(c.Send(t.Context(), hello))(t)
		p.say(failed(2, ackproto.WaitTimeout))
		if _, err := seen.Wait(t.Context()); code(err) != ackproto.WaitTimeout {
			t.Errorf("Wait gave %v", err)
		}
		p.say(failed(3, ackproto.WaitTimeout))
		must(c.Send(t.Context(), hello))(t)
		p.hears(publish(1, 0), publish(2, 1), publish(3, 1), publish(4, 3))
	})
}

func TestASendThatWaitsForRoomDoesNotOutliveTheRequestsBeforeIt(t *testing.T) {
	scripted(t, func(t *testing.T, s *script) {
		c, p := s.connect(client.Options{})
		var first *client.Pending
		for i := range 4000 {
			if pending := must(c.Send(t.Context(), hello))(t); i == 0 {
				first = pending
			}
		}
		waiting := start(func() (*client.Pending, error) { return c.Send(t.Context(), hello) })
		synctest.Wait()
		p.drop()
		if _, err := first.Wait(t.Context()); code(err) != ackproto.Unavailable {
			t.Errorf("the first request ended with %v", err)
		}
		if _, err := waiting(); err == nil {
			t.Error("a request went to the next socket without those before it")
		}
	})
}

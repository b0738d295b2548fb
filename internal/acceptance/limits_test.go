package acceptance

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/ackproto/client"
	"github.com/spillway-gateway/spillway/loadtest/harness"
)

func TestConnectionsAreLimited(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {connections: 2}`)
	first, second := gateway.Subscribe("t"), gateway.Subscribe("t")
	wantClose(t, gateway.Connect(), ackproto.CauseOverLimit, "limits.connections")

	first.Close()
	gateway.AwaitMetric(1, "gateway_connections")
	gateway.Subscribe("t")
	gateway.Publish("t", 1)
	wantData(t, second.Take(1), "1")
}

// Refused sockets that are slow to go must not use up the places of others.
func TestARefusedConnectionTakesNoPlace(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {connections: 1}`)
	first := gateway.Subscribe("t")
	for range 3 {
		gateway.Connect() // it never answers the close
	}
	gateway.AwaitMetric(3, "gateway_disconnects_total", "cause=over_limit")
	first.Drop()
	gateway.AwaitMetric(0, "gateway_connections")
	gateway.Subscribe("t")
}

func TestASocketMustAuthenticateInTime(t *testing.T) {
	t.Parallel()
	gateway := harness.Config{AccessControl: true, YAML: `
limits: {auth_timeout: 1s}
topics: [{match: news, policy: disconnect, public: true}, {match: t, policy: disconnect}]
`}.Start(t)
	member := gateway.Connect()
	visitor := gateway.ConnectWith("topic=news", "")
	stranger := gateway.ConnectWith("", "")
	stranger.Send(`{"op":"subscribe","topic":"t"}`)
	wantRefusal(t, nextRefusal(stranger), ackproto.Unauthorized, "auth")
	wantClose(t, stranger, ackproto.CauseUnauthorized, "within 1s")
	member.Barrier()
	visitor.Barrier()
	wantDisconnects(t, gateway, causes{ackproto.CauseUnauthorized: 1})
}

func TestSubscriptionsAreLimited(t *testing.T) {
	t.Parallel()
	socket := harness.Start(t, `limits: {subscriptions: 2}`).Connect()
	socket.Subscribe(ackproto.ClientMessage{Topic: "a"}).Synced()
	socket.Subscribe(ackproto.ClientMessage{Topic: "b"}).Synced()
	socket.Send(`{"op":"subscribe","topic":"c"}`)
	wantRefusal(t, nextRefusal(socket), ackproto.OverLimit, "limits.subscriptions")

	socket.Send(`{"op":"unsubscribe","topic":"a"}`)
	socket.Expect(ackproto.OpUnsubscribed)
	socket.Subscribe(ackproto.ClientMessage{Topic: "c"})
}

func TestTheMessageRateIsLimited(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {message_rate: 20}`)
	for name, message := range map[string]string{
		"idle acks":         frame(final|opText, `{"op":"ack","topic":"t","seq":1}`),
		"refused publishes": frame(final|opText, `{"op":"publish","topic":"t"}`),
		"pings":             frame(final|opPing, ""),
		"unasked pongs":     frame(final|opPong, ""),
	} {
		socket := openRaw(t, gateway)
		socket.write(strings.Repeat(message, 200))
		op, payload := socket.read()
		for op != opClose {
			op, payload = socket.read()
		}
		if !strings.Contains(payload, "limits.message_rate") {
			t.Errorf("%s: closed with %q", name, payload)
		}
	}
	wantDisconnects(t, gateway, causes{ackproto.CauseOverLimit: 4})
}

func TestUsefulPublishesAndAcksDoNotCountAgainstTheRate(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {message_rate: 5}`)
	publisher, reader := gateway.Connect(), gateway.Subscribe("t")
	for i := range 200 {
		publisher.Send(publishMessage(i, "1"))
		publisher.Expect(ackproto.OpPublished)
		reader.Take(1)
	}
	wantDisconnects(t, gateway, nil)
}

// paddedPublish returns a publish of exactly size bytes.
func paddedPublish(size int) string {
	message := publishMessage(1, "1")
	return message + strings.Repeat(" ", size-len(message))
}

func TestMessageSizeIsLimitedToTheByte(t *testing.T) {
	t.Parallel()
	gateway := harness.Config{AccessControl: true, YAML: `limits: {message_bytes: 100000}`}.Start(t)
	member := gateway.Connect()
	member.Send(paddedPublish(100_000))
	member.Expect(ackproto.OpPublished)
	member.Send(paddedPublish(100_001))
	wantClose(t, member, ackproto.CauseTooBig, "limits.message_bytes")

	stranger := gateway.ConnectWith("", "")
	stranger.Send(paddedPublish(64 << 10))
	wantRefusal(t, nextRefusal(stranger), ackproto.Unauthorized, "")
	stranger.Send(paddedPublish(64<<10 + 1))
	wantClose(t, stranger, ackproto.CauseTooBig, "before auth")
}

func TestFragmentsCountTogetherAgainstTheMessageSize(t *testing.T) {
	t.Parallel()
	socket := openRaw(t, harness.Start(t, `limits: {message_bytes: 2000}`))
	socket.write(frame(opText, "{"), strings.Repeat(frame(opContinuation, strings.Repeat(" ", 100)), 21))
	if code := socket.closeCode(); code != 1009 {
		t.Errorf("closed with %d", code)
	}
}

func TestNestingIsLimitedToTheLevel(t *testing.T) {
	t.Parallel()
	socket := harness.Start(t, "").Connect()
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	socket.Send(publishMessage(1, nested(128)))
	socket.Expect(ackproto.OpPublished)
	socket.Send(publishMessage(2, nested(129)))
	wantRefusal(t, nextRefusal(socket), ackproto.TooBig, "128 levels")
	socket.Send(publishMessage(3, nested(100_000)))
	wantRefusal(t, nextRefusal(socket), ackproto.TooBig, "128 levels")
}

func TestHeldPublishersAreLimited(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `
limits: {held_publishers: 2}
topics: [{match: t, policy: wait, window: 1, queue: 1, wait_timeout: 1m}]
`)
	reader := gateway.Subscribe("t")
	gateway.Publish("t", 0)
	zero := reader.Next()
	publisher := gateway.Connect()
	for value := 1; value <= 4; value++ {
		publisher.Send(publishMessage(value, fmt.Sprint(value)))
	}
	publisher.Expect(ackproto.OpPublished)
	wantRefusal(t, nextRefusal(publisher), ackproto.OverLimit, "limits.held_publishers")

	reader.Ack(zero)
	wantData(t, reader.Take(3), "1 2 3")
}

func TestASocketThatAnswersNoPingIsClosed(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {ping_interval: 20ms, ping_timeout: 1s}`)
	gateway.Client(client.Options{}) // as quiet and older, but it answers
	mute := gateway.Connect()
	gateway.AwaitMetric(1, "gateway_disconnects_total", "cause=ping_timeout")
	mute.Drop()
	wantDisconnects(t, gateway, causes{ackproto.CausePingTimeout: 1})
	gateway.AwaitMetric(1, "gateway_connections")
}

func TestAQuietSocketGetsHeartbeats(t *testing.T) {
	t.Parallel()
	socket := harness.Start(t, `limits: {ping_interval: 10ms}`).Connect()
	for range 3 {
		socket.Expect(ackproto.OpHeartbeat)
	}
}

func TestASocketThatTakesNoBytesIsClosed(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {write_timeout: 100ms}`)
	socket := openRaw(t, gateway)
	require(t, socket.conn.SetReadBuffer(64<<10))
	socket.write(frame(final|opText, `{"op":"subscribe","topic":"t"}`))
	socket.expect(opText, "subscribed")
	for range 6 {
		gateway.Publish("t", strings.Repeat("x", 500_000))
	}
	gateway.AwaitMetric(0, "gateway_connections")
	wantDisconnects(t, gateway, causes{ackproto.CauseWriteTimeout: 1})
}

func TestAnIdleSocketKeepsNoGoroutine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it keeps one outside Linux")
	}
	gateway := harness.Start(t, "")
	const sockets = 100
	before := runtime.NumGoroutine()
	for range sockets {
		socket := openRaw(t, gateway)
		socket.subscribe("quiet")
		socket.write(frame(opText, greeting), frame(final|opContinuation, ""), frame(final|opPong, ""))
	}
	gateway.AwaitMetric(sockets, "gateway_published_total")
	gateway.Await("the readers to return", func() bool { return runtime.NumGoroutine() < before+sockets/4 })
}

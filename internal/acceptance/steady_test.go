package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/loadtest/harness"
)

// The reader takes no bytes while it works through the message that it has.
func TestASteadyReaderOutlastsTheWriteTimeout(t *testing.T) {
	t.Parallel()
	gateway := harness.Start(t, `limits: {write_timeout: 2s}`)
	socket := openRaw(t, gateway)
	require(t, socket.conn.SetReadBuffer(64<<10))
	socket.write(frame(final|opText, `{"op":"subscribe","topic":"t"}`))
	socket.expect(opText, "subscribed")
	values := make([]any, 4000)
	for i := range values {
		values[i] = strings.Repeat("x", 1000)
	}
	gateway.Publish("t", values...)
	pace := time.NewTicker(30 * time.Millisecond)
	defer pace.Stop()
	for seq := 1; seq <= 100 && len(gateway.Disconnects()) == 0; seq++ {
		<-pace.C
		socket.write(frame(final|opText, fmt.Sprintf(`{"op":"ack","topic":"t","seq":%d}`, seq)))
	}
	wantDisconnects(t, gateway, nil)
}

package ackproto

import "strings"

// A Cause says why a socket or an event stream ended. Each has exactly one: the first.
type Cause string

// The value of a cause is its metric label and the start of the close reason.
const (
	CauseQueueFull     Cause = "queue_full"
	CauseAckTimeout    Cause = "ack_timeout"
	CauseKicked        Cause = "kicked"
	CauseWriteTimeout  Cause = "write_timeout"
	CausePingTimeout   Cause = "ping_timeout"
	CauseProtocolError Cause = "protocol_error"
	CauseUnauthorized  Cause = "unauthorized"
	CauseTokenExpired  Cause = "token_expired"
	CauseOverLimit     Cause = "over_limit"
	CauseUnavailable   Cause = "unavailable"
	CauseTooBig        Cause = "too_big"
	CauseShutdown      Cause = "shutdown"
	CauseClientClosed  Cause = "client_closed"
	CauseRemoteEOF     Cause = "remote_eof"
)

var closeCodes = map[Cause]int{
	CauseQueueFull:     4001,
	CauseAckTimeout:    4002,
	CauseKicked:        4003,
	CauseWriteTimeout:  4004,
	CausePingTimeout:   4005,
	CauseProtocolError: 4400,
	CauseUnauthorized:  4401,
	CauseTokenExpired:  4402,
	CauseOverLimit:     4429,
	CauseUnavailable:   4503,
	CauseTooBig:        1009,
	CauseShutdown:      1001,
	CauseClientClosed:  0,
	CauseRemoteEOF:     0,
}

// Causes returns every cause, in no particular order.
func Causes() []Cause {
	causes := make([]Cause, 0, len(closeCodes))
	for cause := range closeCodes {
		causes = append(causes, cause)
	}
	return causes
}

// CloseCode returns the WebSocket close code for c, or 0 where none is sent.
func (c Cause) CloseCode() int { return closeCodes[c] }

// CauseOf returns the cause that a received close code stands for. A code that
// the gateway does not send means that the link broke.
func CauseOf(closeCode int) Cause {
	// Faults in the framing itself are closed with the codes of RFC 6455.
	if closeCode == 1002 || closeCode == 1007 {
		return CauseProtocolError
	}
	for cause, code := range closeCodes {
		if code != 0 && code == closeCode {
			return cause
		}
	}
	return CauseRemoteEOF
}

// Final reports whether reconnecting cannot help. CauseTokenExpired is not
// final for a client that can get a new token.
func (c Cause) Final() bool {
	return c == CauseKicked || c == CauseProtocolError || c == CauseUnauthorized || c == CauseTooBig
}

// CloseReason returns the cause's name and the detail, cut to fit a close frame.
func (c Cause) CloseReason(detail string) string {
	const maxReason = 123
	if detail == "" {
		return string(c)
	}
	reason := string(c) + ": " + detail
	return strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
}

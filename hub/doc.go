// Package hub fans events out to readers, and decides what happens when one of
// them is slow. It knows nothing of sockets. docs/architecture.md defines its
// terms and follows one event through it.
//
// A request passes a topic's gate, is numbered by its sequencer, and is encoded
// once, into the topic's log. A subscription has one cursor, which yields its
// next batch: from the log, from a Store, or from the topic's keyed state. Its
// window is what it has sent and not had acked, and its queue is what lies
// between it and the head. The topic's policy says what a full queue means; see
// wait.go, latest.go and disconnect.go.
//
// Publishing only appends and schedules. Sweepers, one for each core, then visit
// the sessions that have something to send, and hand each one's messages to its
// Conn in a single call.
//
// # Order
//
// A topic admits requests whole and in order of arrival. Under Wait and
// Disconnect a reader gets events in Seq order, and a gap announces any hole.
// Under Latest that order holds for each key.
//
// # Locks
//
// A topic's mutex guards the topic, its parts and its subscriptions. Their
// methods need it held, except those that block: these take a context, or say
// so. Work over many keys or events releases it every few milliseconds.
//
// The order is Session.sending, topic.applying or topic.turnstile, then the topic's
// mutex, then roster.mu or Session.mu, then sweeper.mu. None is held across a call
// to a Store, and only Session.sending across Conn.Send, which does not block.
package hub

// Package hub fans events out to readers, and decides what happens when one of
// them is slow. It knows nothing of sockets.
//
// A topic numbers each event and encodes it once, into its log. A subscription
// is a cursor into that log: its window is what it has sent and not had acked,
// and its queue is what lies between the cursor and the head. So replay and
// live delivery are one path, and a queue costs no memory of its own. Under
// the Latest policy, a cursor that falls behind leaves the log and walks the
// topic's keyed state until it has caught up.
//
// Publishing only appends to the log and marks the topic. Sweepers, one for
// each core, then visit the sessions that have something to send and hand each
// one's messages to its Conn in a single call.
//
// # Order
//
// A topic admits requests whole and in order of arrival. Under Wait and
// Disconnect a reader gets events in Seq order, and a gap announces any hole.
// Under Latest that order holds for each key.
//
// # Locks
//
// A topic's mutex guards the topic and all its subscriptions. It is taken
// before a session's, which is taken before a sweeper's. None is held across
// I/O, and none is shared by all topics.
package hub

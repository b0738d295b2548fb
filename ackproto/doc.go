// Package ackproto defines what travels between the gateway and its clients:
// messages, events, error codes and close causes. docs/protocol.md gives the
// rules that go with them.
//
// Each WebSocket text message holds one JSON object. Both sides ignore members
// that they do not know, and clients ignore ops that they do not know.
package ackproto

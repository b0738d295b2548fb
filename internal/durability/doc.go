// Package durability tests durable topics and clusters with real processes,
// which it kills. It holds no code of the gateway.
package durability

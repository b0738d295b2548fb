// Package jetstream keeps topics in NATS JetStream: in a server inside this
// process, or in an outside cluster that many gateways share.
//
// A topic is a chain of records in one stream. A record holds whole requests,
// their numbers and their idempotency keys, and is stored only if the chain
// still ends where its writer believes. That one compare-and-set is all the
// agreement there is between nodes, and it makes resending a record harmless.
//
// Everything else is derived from the chain: snapshots of keyed state, and
// files of receipts. Any node may write them, and part of a chain is removed
// only once they cover it. NATS itself never discards a record, and a topic's
// last record stays, so its epoch and counter outlive its events.
//
// A chain loses messages only from its start. So one that is missing elsewhere
// is damage, which fails readiness until Repair has copied the rest. Package codec
// has the bytes of all that is stored.
package jetstream

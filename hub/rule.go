package hub

import (
	"cmp"
	"math"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
)

// A Rule gives the policy and bounds of the topics that match it. A zero field
// takes the default named beside it.
type Rule struct {
	Match  string // * stands for any run of characters
	Policy ackproto.Policy

	Window int // events sent and not yet acked: 4,096
	Queue  int // events waiting for the window: 65,536; under Latest 8, for events without a key

	AckTimeout  time.Duration // 30 s
	WaitTimeout time.Duration // 10 s
	TTL         time.Duration // deletes a pushed key that is not refreshed: never

	Retain      int           // 262,144 events; no limit when Durable
	RetainBytes int64         // 64 MiB; no limit when Durable
	RetainAge   time.Duration // 1 h; no limit when Durable

	IdempotencyWindow time.Duration // 10 min; 24 h when Durable
	Durable           bool

	Position PositionPaths // where a record is: searched for
	Version  string        // the dotted path to a record's version: none

	Public       bool // anyone may read
	Sender       bool // each event carries its publisher's subject
	Presence     bool // TOPIC~presence says who is subscribed
	Uncompressed bool
}

// PositionPaths are the dotted paths to a record's coordinates.
type PositionPaths struct {
	Lat     string `json:"lat"`
	Lon     string `json:"lon"`
	Heading string `json:"heading,omitempty"`
}

// Unlimited is the value of a retention setting that sets no limit.
const Unlimited = math.MaxInt64

// WithDefaults returns r with every default filled in.
func (r Rule) WithDefaults() Rule {
	if r.Policy == ackproto.Latest {
		r.Queue = cmp.Or(r.Queue, 8)
	}
	if r.Durable {
		r.Retain = cmp.Or(r.Retain, math.MaxInt)
		r.RetainBytes = cmp.Or(r.RetainBytes, Unlimited)
		r.RetainAge = cmp.Or(r.RetainAge, Unlimited)
		r.IdempotencyWindow = cmp.Or(r.IdempotencyWindow, 24*time.Hour)
	}
	r.Window = cmp.Or(r.Window, 4096)
	r.Queue = cmp.Or(r.Queue, 1<<16)
	r.AckTimeout = cmp.Or(r.AckTimeout, 30*time.Second)
	r.WaitTimeout = cmp.Or(r.WaitTimeout, 10*time.Second)
	r.Retain = cmp.Or(r.Retain, 1<<18)
	r.RetainBytes = cmp.Or(r.RetainBytes, 64<<20)
	r.RetainAge = cmp.Or(r.RetainAge, time.Hour)
	r.IdempotencyWindow = cmp.Or(r.IdempotencyWindow, 10*time.Minute)
	return r
}

// Limits bound a hub as a whole. A zero field takes the default named beside it.
type Limits struct {
	Topics         int   // 200,000
	Keys           int   // in one topic: 1,000,000
	Deletes        int   // remembered in one topic for readers that are behind: 65,536
	HeldPublishers int   // requests waiting on one topic: 16,384
	EventBytes     int   // one event's data: 1 MiB
	Subscriptions  int   // on one socket: 4,096
	QueueBytes     int64 // all of one socket's queues: 16 MiB
	RetainedBytes  int64 // events, keyed state, idempotency keys and held requests, over all topics: 256 MiB
}

// WithDefaults returns l with every default filled in.
func (l Limits) WithDefaults() Limits {
	l.Topics = cmp.Or(l.Topics, 200_000)
	l.Keys = cmp.Or(l.Keys, 1_000_000)
	l.Deletes = cmp.Or(l.Deletes, 1<<16)
	l.HeldPublishers = cmp.Or(l.HeldPublishers, 1<<14)
	l.EventBytes = cmp.Or(l.EventBytes, 1<<20)
	l.Subscriptions = cmp.Or(l.Subscriptions, 4096)
	l.QueueBytes = cmp.Or(l.QueueBytes, 16<<20)
	l.RetainedBytes = cmp.Or(l.RetainedBytes, 256<<20)
	return l
}

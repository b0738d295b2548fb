package ackproto

// Limits that every view obeys.
const (
	// MaxViewBytes bounds a view's JSON.
	MaxViewBytes = 1 << 20
	// MaxViewValues bounds its keys and the values in its where, together.
	MaxViewValues = 20_000
	// MaxViewPaths bounds the paths in its where.
	MaxViewPaths = 16
)

// A View says which keys of a latest topic a reader gets. All the members that
// are set must hold, so the zero View is everything.
type View struct {
	// BBox is west, south, east and north, edges included. West above east
	// crosses the antimeridian. A record with no position is outside.
	BBox []float64 `json:"bbox,omitzero"`
	// Where maps dotted paths to a value, a list of values, or a map of "gt",
	// "gte", "lt", "lte" and "not".
	Where map[string]any `json:"where,omitzero"`
	// Keys lists the keys. An empty list, unlike nil, is no key.
	Keys []string `json:"keys,omitzero"`
	// Sample is a share of the keys, above 0 and up to 1. A smaller share is
	// part of every larger one.
	Sample float64 `json:"sample,omitzero"`
	// Placed asks for the records that have a position, or for those that have none.
	Placed *bool `json:"placed,omitzero"`
}

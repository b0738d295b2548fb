package bridge

import (
	"slices"
	"strings"
)

// Uncovered is one page of the keys that a feed does not cover, in order.
type Uncovered struct {
	Keys  []UncoveredKey `json:"keys"`
	Total int            `json:"total"`
	More  bool           `json:"more"`
}

// An UncoveredKey has failed, is overdue, or was refused by the source.
type UncoveredKey struct {
	Key     string `json:"key"`
	Refused bool   `json:"refused"`
}

// Uncovered lists up to limit of a feed's uncovered keys that sort after a given
// one. In a cluster, only the node that polls knows more than the shared lists.
func (b *Bridge) Uncovered(name, after string, limit int) (page Uncovered, found bool) {
	runners := *b.runners.Load()
	i := slices.IndexFunc(runners, func(r *runner) bool { return r.Name == name })
	if i < 0 {
		return page, false
	}
	status := runners[i].fullStatus(true)
	keys := []UncoveredKey{}
	for refused, sorted := range map[bool][]string{false: status.NotCovered, true: status.Refused} {
		start, _ := slices.BinarySearch(sorted, after+"\x00")
		for _, key := range sorted[start:min(start+limit+1, len(sorted))] {
			keys = append(keys, UncoveredKey{key, refused})
		}
	}
	slices.SortFunc(keys, func(a, b UncoveredKey) int { return strings.Compare(a.Key, b.Key) })
	return Uncovered{Keys: keys[:min(limit, len(keys))], Total: status.NotCoveredCount + status.RefusedCount, More: len(keys) > limit}, true
}

package record

import (
	"testing"
	"time"
)

func TestATimeFromTheFutureHoldsNothingBack(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for _, c := range []struct {
		version, held string
		outdated      bool
	}{
		{`4`, `5`, true},
		{`5`, `5`, false},
		{`1799999990`, `1800000030`, true},
		{`1799999990`, `4000000000`, false},
		{`1799999990`, `1799999990000`, true},
		{`1799999990000`, `4000000000000`, false},
		{`3999999999`, `4000000000`, true},
		{`7`, `4000000000`, true},
		{`"2027-01-15T07:59:00Z"`, `"2099-01-01T00:00:00Z"`, false},
		{`"2027-01-15 07:59:00"`, `"2099-01-01 00:00:00"`, false},
	} {
		if got := IsOutdated(Value(c.version), Value(c.held), now); got != c.outdated {
			t.Errorf("%s after %s: got %v", c.version, c.held, got)
		}
	}
}

package probe

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/internal/record"
)

// recent is how old a time may be and still show a clock that keeps up.
const recent = 5 * time.Minute

var (
	timeName = regexp.MustCompile(`time|update|generated|^now$`)
	// clockName says when the reply was made, and not when something last changed.
	clockName = regexp.MustCompile(`^(now|generated(at)?|(current|server|response)?time(stamp)?)$`)
)

// findClock sets the source's time, if one beside the records is beyond doubt: it has
// a zone, and is recent or is named as the clock. Otherwise it points one out.
func (p *prober) findClock(ctx context.Context) {
	s, root := &p.Source, record.Value(p.doc.Root)
	if !p.Reply.Time.IsZero() || root.Kind() != '{' || s.Records == "" && !s.Single {
		return
	}
	records, _ := record.ParsePath(s.Records)
	var likely, sure record.Path
	now := time.Now()
	oldest := now.Add(time.Minute)
	for _, path := range scalarPaths([]record.Value{root}) {
		v, name := path.In(root), record.Fold(path[len(path)-1])
		t, isTime := v.Moment()
		inRecords := !s.Single && len(path) > 1 && (records[0] == httpsource.AnyMember || slices.Equal(path[:min(len(path), len(records))], records))
		if !isTime || inRecords || !timeName.MatchString(name) {
			continue
		}
		if likely == nil {
			likely = path
		}
		_, zoned := v.Time()
		// Of the reply's time and its data's, the second shows when the data stands still.
		if (zoned || v.IsNumber()) && (clockName.MatchString(name) || now.Sub(t) < recent) && t.Before(oldest) {
			sure, oldest = path, t
		}
	}
	if sure != nil && s.Pages == (httpsource.Pages{}) { // a later page may lack it
		s.Time = sure.String()
		if reply, err := p.read(ctx, ""); err == nil {
			p.Reply = reply
			p.Notes = append(p.Notes, fmt.Sprintf("the feed is silent while %s and the records stand still; if they rightly do for over 5 minutes, set stale_after", sure))
			return
		}
		s.Time = ""
	}
	if likely != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("if %s is the time of the data, set time to it, and old data will not pass for live", likely))
	}
}

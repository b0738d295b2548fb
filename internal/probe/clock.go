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

// NoTime says, as a source's Time, that the reply has none.
const NoTime = "none"

const (
	// recent is how old a time may be and still show a clock that keeps up.
	recent = 5 * time.Minute
	// widestZone is how far a local time may be from UTC.
	widestZone = 14 * time.Hour
)

// timeName tells an old Unix time from a quantity of that size.
var timeName = regexp.MustCompile(`time|update|generated|^now$`)

// A stamp is a value beside the records that reads as a time.
type stamp struct {
	path  record.Path
	value record.Value
	at    time.Time
}

// findClock sets the source's time from the stamps beside the records, whatever they are
// called. It asks if an old one may be a quantity, or stands beside a recent one.
func (p *prober) findClock(ctx context.Context, list collection) error {
	if !p.Reply.Time.IsZero() || p.timeless {
		return nil
	}
	records, _ := record.ParsePath(p.Source.Records)
	fresh, old, local := sortStamps(p.stamps(list, records, nil, p.doc.Root))
	if !p.Source.Single && slices.ContainsFunc(sample(list.records), hasRecentTime) {
		old = nil // the data is newer, so they are the times of something else
	}
	var clock *stamp
	switch {
	case len(old) == 0 && len(fresh) > 0:
		clock = &fresh[len(fresh)-1] // of the reply's time and its data's, the second shows when the data stands still
	case len(old) == 0:
	case len(fresh) == 0 && (!old[0].value.IsNumber() || timeName.MatchString(record.Fold(nameOf(old[0].path)))):
		clock = &old[0]
	default:
		return askTime(append(old[:min(len(old), maxChoices)], fresh[:min(len(fresh), 1)]...))
	}
	if clock != nil {
		p.Source.Time = clock.path.String()
		if reply, err := p.read(ctx, ""); err == nil { // a later page may lack it
			p.Reply = reply
			p.note("%s is taken for the time of the data, so the feed is silent while it and the records stand still for over 5 minutes; "+
				"if they rightly do, set stale_after, or give --time none", clock.path)
			return nil
		}
		p.Source.Time, local = "", []stamp{*clock}
	}
	if len(local) > 0 {
		p.note("if %s is the time of the data, set time to it, and old data will not pass for live", local[0].path)
	}
	return nil
}

// stamps lists those within v, which is at a path. records is the path of the list.
func (p *prober) stamps(list collection, records, at record.Path, v record.Value) (found []stamp) {
	if t, isTime := v.Moment(); isTime {
		return []stamp{{at, v, t}}
	}
	amongRecords := !p.Source.Single && slices.Equal(at, records)
	if v.Kind() != '{' || len(at) == keyDepth || amongRecords && list.byName == nil {
		return nil
	}
	for name, member := range v.Steps() {
		_, isRecord := p.Reply.Find(name)
		holdsRecords := member.IsContainer() && slices.Equal(at.Child(httpsource.AnyMember), records[:min(len(at)+1, len(records))])
		if name != "" && !holdsRecords && (!amongRecords || !isRecord && len(p.Source.KeyPaths()) == 0) {
			found = append(found, p.stamps(list, records, at.Child(name), member)...)
		}
	}
	return found
}

// sortStamps groups those that are not in the future, the newest first. A local one
// has no zone, and so may be recent or hours old.
func sortStamps(stamps []stamp) (fresh, old, local []stamp) {
	slices.SortStableFunc(stamps, func(a, b stamp) int { return b.at.Compare(a.at) })
	now := time.Now()
	for _, s := range stamps {
		_, zoned := s.value.Time()
		switch age := now.Sub(s.at); {
		case !zoned && !s.value.IsNumber() && age.Abs() < widestZone:
			local = append(local, s)
		case record.IsFuture(s.at, now):
		case age < recent:
			fresh = append(fresh, s)
		default:
			old = append(old, s)
		}
	}
	return fresh, old, local
}

func hasRecentTime(v record.Value) bool {
	return slices.ContainsFunc(scalarPaths([]record.Value{v}), func(path record.Path) bool {
		t, isTime := path.In(v).Moment()
		return isTime && time.Since(t) < recent && !record.IsFuture(t, time.Now())
	})
}

func askTime(stamps []stamp) error {
	q := &DoubtError{Doubt: fmt.Sprintf("the reply may be old, by its %q; say which member is the time of its data", stamps[0].path)}
	for _, s := range stamps {
		q.Choices = append(q.Choices, Choice{Flags: []string{"--time", s.path.String()}, Detail: "reads as " + s.at.UTC().Format(time.RFC3339)})
	}
	q.Choices = append(q.Choices, Choice{Flags: []string{"--time", NoTime}, Detail: "if none is"})
	return q
}

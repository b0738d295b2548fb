package probe

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/internal/record"
)

// checkFullPage looks for a second page behind a reply that looks like a full one
// and does not say so. It asks if there is one, since the first may be all that is
// wanted of a long history.
func (p *prober) checkFullPage(ctx context.Context) error {
	count := len(p.Reply.Records) + p.Reply.Keyless + p.Reply.Duplicates
	isWhole := slices.Contains([]string{httpsource.GBFS, httpsource.SIRIVM, httpsource.ArcGIS}, p.Standard) || p.doc.Format == httpsource.GTFSRT
	if isWhole || p.Source.Pages != (httpsource.Pages{}) || !p.isPageSize(count) {
		return nil
	}
	for _, way := range p.waysOn(httpsource.Signs{}) {
		kind, name := "offset", way.Offset
		if way.Page != "" {
			kind, name = "page", way.Page
		}
		if p.bringsOthers(ctx, name, way.Page != "", count) {
			return &DoubtError{fmt.Sprintf("the reply holds %d records, and the source has more behind the parameter %s", count, name), []Choice{
				{Flags: []string{"--pages", fmt.Sprintf("{%s: %s}", kind, quoteBrackets(name))}, Detail: "for all"},
				{Flags: []string{"--pages", "first"}, Detail: "if these records are all that is wanted"},
			}}
		}
	}
	if count%100 == 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("the reply holds exactly %d records; if that is the source's limit, raise it in url or set pages", count))
	}
	return nil
}

// isPageSize reports whether a count is round, or is a limit that the URL or the reply states.
func (p *prober) isPageSize(count int) bool {
	if count == 0 {
		return false
	}
	for name, value := range p.knownParameters() {
		if value == strconv.Itoa(count) && limitName.MatchString(record.Fold(name)) {
			return true
		}
	}
	return count%50 == 0 || slices.Contains([]int{10, 20, 25, 30}, count)
}

// bringsOthers reports whether a parameter for the next page brings mostly new keys.
// A failure is only a lack of evidence.
func (p *prober) bringsOthers(ctx context.Context, name string, isPage bool, count int) bool {
	u, err := url.Parse(p.Source.URL)
	if err != nil {
		return false
	}
	given, err := strconv.Atoi(u.Query().Get(name))
	value := given + count
	if isPage && err == nil {
		value = given + 1
	} else if isPage {
		value = 2
	}
	next := *p
	next.Source.URL = httpsource.WithParameter(u, name, strconv.Itoa(value)).String()
	next.Source.Pages.First = true
	if next.page, err = next.get(ctx, ""); err != nil {
		return false
	}
	reply, err := next.read(ctx, "")
	return err == nil && mostly(reply.Records, func(r httpsource.Record) bool {
		_, known := p.Reply.Find(r.Key)
		return !known
	})
}

// quoteBrackets keeps page[number] one value within YAML's braces.
func quoteBrackets(name string) string {
	if name[len(name)-1] == ']' {
		return strconv.Quote(name)
	}
	return name
}

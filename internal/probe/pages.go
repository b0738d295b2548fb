package probe

import (
	"context"
	"errors"
	"iter"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/feed/httpsource"
	"github.com/spillway-gateway/spillway/internal/record"
)

// readAll reads the reply. If it has more pages, each way to them that it suggests
// is tried, and the first that brings them all becomes the source's.
func (p *prober) readAll(ctx context.Context) (err error) {
	p.Reply, err = p.read(ctx, "")
	more, isPaged := errors.AsType[*httpsource.MoreError](err)
	if !isPaged {
		return err
	}
	var firstErr error
	for _, way := range p.waysOn(more.Signs) {
		p.Source.Pages = way
		if p.Reply, err = p.read(ctx, ""); err == nil && p.Reply.Pages > 1 {
			return nil
		}
		if firstErr == nil {
			// A later failure may well be the source's answer to a parameter that it does not know.
			if firstErr = err; MayPass(err) {
				return err
			}
		}
	}
	doubt := more.Finding() + ", and no way to the rest was found"
	if firstErr != nil {
		doubt += " (" + firstErr.Error() + ")"
	}
	return &DoubtError{doubt, []Choice{
		{Flags: []string{"--pages", "first"}, Detail: "if these records are all that is wanted"},
		{Flags: []string{"--pages", "{offset: PARAMETER}"}, Detail: "for all; or {page: PARAMETER}, {next: PATH}, {cursor: PATH, param: PARAMETER}"},
	}}
}

var (
	offsetName = regexp.MustCompile(`^\$?(offset|start|startindex|startat|skip|from|resultoffset|page\[offset\])$`)
	pageName   = regexp.MustCompile(`^(page|pageno|pagenumber|page\[number\])$`)
	limitName  = regexp.MustCompile(`limit|size|perpage|^\$?(rows|top|max\w*)$`)
	nextPrefix = regexp.MustCompile(`^(?i:next|end)[_-]?`)
)

// waysOn lists the settings worth trying, the likeliest first.
func (p *prober) waysOn(signs httpsource.Signs) (ways []httpsource.Pages) {
	switch {
	case signs.Link:
		return []httpsource.Pages{{Link: true}}
	case signs.Next != "":
		return []httpsource.Pages{{Next: signs.Next}}
	case p.Standard == httpsource.ArcGIS || strings.HasSuffix(signs.Flag, "exceededTransferLimit"):
		return []httpsource.Pages{{Offset: "resultOffset"}}
	}
	add := func(way httpsource.Pages) {
		if !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
	}
	if path, _ := record.ParsePath(signs.Cursor); len(path) > 0 {
		name := path[len(path)-1] // nextPageToken goes back as pageToken, or under its own name
		short := nextPrefix.ReplaceAllString(name, "")
		for _, param := range []string{strings.ToLower(short[:1]) + short[1:], name, "cursor", "after"} {
			add(httpsource.Pages{Cursor: signs.Cursor, Param: param})
		}
		return ways
	}
	var names []string
	for name := range p.knownParameters() {
		names = append(names, name)
	}
	for _, name := range append(names, "offset", "page", "$offset", "$skip", "start", "skip") {
		if folded := record.Fold(name); offsetName.MatchString(folded) {
			add(httpsource.Pages{Offset: name})
		} else if pageName.MatchString(folded) {
			add(httpsource.Pages{Page: name})
		}
	}
	return ways
}

// knownParameters yields the URL's query, and the numbers around the records, which often echo it.
func (p *prober) knownParameters() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if u, err := url.Parse(p.Source.URL); err == nil {
			query := u.Query()
			for _, name := range slices.Sorted(maps.Keys(query)) {
				if !yield(name, query.Get(name)) {
					return
				}
			}
		}
		root := record.Value(p.doc.Root)
		for _, path := range scalarPaths([]record.Value{root}) {
			if v := path.In(root); v.IsNumber() && !yield(path[len(path)-1], string(v.Text())) {
				return
			}
		}
	}
}

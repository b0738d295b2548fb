package httpapi

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/metrics"
)

const (
	busiestTopics = 50
	// listingPatience is far less than a caller's, who would blame the gateway for its store.
	listingPatience = 2 * time.Second
)

// stats gives the console's figures.
func (a *API) stats(c echo.Context) (err error) {
	var reply struct {
		metrics.Stats
		Rate     float64           `json:"rate"`
		Topics   int               `json:"topics"`
		Busiest  []hub.TopicStatus `json:"busiest"`
		Trouble  string            `json:"trouble,omitempty"`
		ReadOnly bool              `json:"read_only"`
	}
	if reply.Stats, err = a.Metrics.Stats(); err != nil {
		return err
	}
	topics, trouble := a.topicsInTime(c.Request().Context())
	for _, topic := range topics {
		reply.Rate += topic.Rate
	}
	reply.Topics, reply.Busiest, reply.Trouble = len(topics), a.busiest.choose(topics, time.Now()), trouble
	reply.ReadOnly = c.Get(readOnlyKey) != nil
	return sendJSON(c, reply)
}

// topicsInTime lists every topic or, if it says that there is trouble, perhaps only the open ones.
func (a *API) topicsInTime(ctx context.Context) (topics []hub.TopicStatus, trouble string) {
	if err := a.Ready(); err != nil {
		return a.Hub.Topics(), ackproto.AsError(err).Message
	}
	ctx, cancel := context.WithTimeout(ctx, listingPatience)
	defer cancel()
	topics, err := a.Hub.AllTopics(ctx)
	if ctx.Err() != nil {
		trouble = "the store is slow to answer, so only the topics in use are listed"
	} else if err != nil {
		trouble = ackproto.AsError(err).Message
	}
	return topics, trouble
}

// busiest remembers which topics were listed last. Many topics of about the same
// rate would otherwise take turns, and the list could not be read.
type busiest struct {
	mu     sync.Mutex
	listed map[string]peak
}

// A peak is a listed topic's highest rate of the last minute or so.
type peak struct {
	rate float64
	at   time.Time
}

func (p peak) with(rate float64, now time.Time) peak {
	if rate >= p.rate || now.Sub(p.at) > time.Minute {
		return peak{rate, now}
	}
	return p
}

// choose returns, sorted by name, the topics that hold publishers and then those
// with the highest rate. A listed one gives way only to twice its peak.
func (b *busiest) choose(topics []hub.TopicStatus, now time.Time) []hub.TopicStatus {
	b.mu.Lock()
	defer b.mu.Unlock()
	weight := func(t *hub.TopicStatus) float64 {
		if p, listed := b.listed[t.Name]; listed {
			return 2 * p.with(t.Rate, now).rate
		}
		return t.Rate
	}
	slices.SortFunc(topics, func(x, y hub.TopicStatus) int {
		return cmp.Or(cmp.Compare(y.Held, x.Held), cmp.Compare(weight(&y), weight(&x)), cmp.Compare(y.Subscribers, x.Subscribers), cmp.Compare(x.Name, y.Name))
	})
	chosen := topics[:min(len(topics), busiestTopics)]
	slices.SortFunc(chosen, func(x, y hub.TopicStatus) int { return cmp.Compare(x.Name, y.Name) })
	listed := make(map[string]peak, len(chosen))
	for _, topic := range chosen {
		listed[topic.Name] = b.listed[topic.Name].with(topic.Rate, now)
	}
	b.listed = listed
	return chosen
}

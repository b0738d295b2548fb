package hub

import (
	"context"

	"github.com/spillway-gateway/spillway/ackproto"
)

// maxPageBytes ends a page of the log early.
const maxPageBytes = 8 << 20

// A Page is part of a topic's log or, under Latest, all of its state.
type Page struct {
	Epoch string
	Seq   uint64 // the topic's head
	// Events are encoded, shared and read-only.
	Events [][]byte
	// Next is where the following page starts. It is nil under Latest.
	Next *ackproto.Position
	// Gap, where set, lies between the position asked for and Events.
	Gap *ackproto.Gap
}

// Read returns up to limit events after since, or from the oldest retained one
// if since is nil. Under Latest it ignores both.
func (h *Hub) Read(ctx context.Context, name string, since *ackproto.Position, limit int) (Page, error) {
	if since == nil {
		since = new(ackproto.Position)
	}
	h.refresh(ctx, name)
	var page Page
	var stored Log // set if the page lies before what memory holds
	err := h.withOldest(ctx, name, since, func(t *topic, oldest uint64) error {
		page.Epoch, page.Seq = t.epoch, t.log.head
		if t.latest() {
			for slot := range t.state.values() {
				page.add(slot.text)
			}
			return nil
		}
		if since.Seq > 0 && since.Epoch == "" {
			return errNoEpoch
		}
		page.Next = &ackproto.Position{Epoch: t.epoch}
		if page.Next.Seq, page.Gap = t.locateLocked(*since, oldest); page.Gap != nil {
			page.Next.Seq = page.Gap.Seq
		}
		if page.Next.Seq+1 < t.log.first() {
			stored = t.stored.log
		} else {
			page.fill(&t.log, limit)
		}
		return nil
	})
	if err == nil && stored != nil {
		err = page.fillFromStore(ctx, stored, limit)
	}
	return page, err
}

func (p *Page) add(encoded []byte) { p.Events = append(p.Events, encoded[:len(encoded)-len(",")]) }

// fill adds the events after p.Next.
func (p *Page) fill(log *eventLog, limit int) {
	for size := 0; p.Next.Seq < min(log.head, p.Seq) && len(p.Events) < limit && size < maxPageBytes; p.Next.Seq++ {
		event := log.at(p.Next.Seq + 1)
		p.add(event)
		size += len(event)
	}
}

package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/config"
)

// smallPage is the size up to which a reply fits the kernel's buffer, so that a
// slow caller cannot make the gateway keep it.
const smallPage = 64 << 10

// A pageWriter sends pages, and bounds the events that slow callers keep in
// memory after their topics have let go of them. Large pages queue for room.
type pageWriter struct {
	room     *semaphore.Weighted
	budget   int64
	patience time.Duration // for room; half of the time that the reply has
}

func newPageWriter(limits config.Limits) *pageWriter {
	budget := limits.HTTP.TransferBytes
	return &pageWriter{room: semaphore.NewWeighted(budget), budget: budget, patience: limits.HTTP.TransferTimeout / 2}
}

// send writes the page that read returns. It holds no page while it waits for
// room, and so reads again afterwards.
func (p *pageWriter) send(ctx context.Context, w http.ResponseWriter, read func() (hub.Page, error)) error {
	page, err := read()
	if err != nil {
		return err
	}
	var size int64
	for _, event := range page.Events {
		size += int64(len(event))
	}
	if size <= smallPage {
		return writePage(w, page)
	}
	size = min(size, p.budget)
	if p.room.TryAcquire(size) {
		defer p.room.Release(size)
		return writePage(w, page)
	}
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	if p.room.Acquire(ctx, size) != nil {
		return ackproto.Errorf(ackproto.OverLimit, "too many large replies are being sent at once (limits.transfer_bytes): try again shortly")
	}
	defer p.room.Release(size)
	if page, err = read(); err != nil {
		return err
	}
	return writePage(w, page)
}

// writePage streams the events as the hub encoded them.
func writePage(w http.ResponseWriter, page hub.Page) error {
	head, err := json.Marshal(struct {
		Epoch string             `json:"epoch"`
		Seq   uint64             `json:"seq"`
		Next  *ackproto.Position `json:"next,omitempty"`
		Gap   *ackproto.Gap      `json:"gap,omitempty"`
	}{page.Epoch, page.Seq, page.Next, page.Gap})
	if err != nil {
		return err
	}
	header := w.Header()
	header["Content-Type"] = contentTypeJSON
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	out := bufio.NewWriterSize(w, min(smallPage, 1024*(len(page.Events)+1))) // keeps its first error for Flush
	_, _ = out.Write(append(head[:len(head)-1], `,"events":[`...))
	for i, event := range page.Events {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.Write(event)
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

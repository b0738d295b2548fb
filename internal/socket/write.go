package socket

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/spillway-gateway/spillway/hub"
	"github.com/spillway-gateway/spillway/internal/link"
	"github.com/spillway-gateway/spillway/internal/session"
)

// The parts of a frame's first byte (RFC 6455, section 5.2).
const (
	opContinuation = 0x0
	opText         = 0x1
	opClose        = 0x8
	opPing         = 0x9
	opPong         = 0xA
	compressed     = 0x40
	final          = 0x80
)

// Send implements hub.Conn.
func (c *conn) Send(messages []hub.Message) bool {
	c.sentAt.Store(int64(session.Now()))
	out := link.NewBatch()
	if c.errorProbe.Load() != 0 {
		out.Text = c.appendProbe(out.Text, probeErrors, c.errorProbe.Swap(0))
	}
	for i := range messages {
		message := &messages[i]
		if deflated := c.deflate(message); cmp.Or(len(deflated), message.Size) > int(c.splitAbove) {
			c.addSplit(out, message)
		} else {
			addMessage(out, message, deflated)
		}
	}
	return c.link.Send(out)
}

// addMessage adds one frame, which holds deflated unless that is nil.
func addMessage(out *link.Batch, message *hub.Message, deflated []byte) {
	if deflated == nil {
		addFrame(out, final|opText, message)
		return
	}
	out.Text = appendHeader(out.Text, final|compressed|opText, len(deflated))
	out.Share(deflated)
}

func addFrame(out *link.Batch, first byte, payload *hub.Message) {
	out.Text = append(appendHeader(out.Text, first, payload.Size), payload.Text...)
	for _, run := range payload.Runs {
		out.Share(run)
	}
	out.Text = append(out.Text, payload.End...)
}

func appendHeader(dst []byte, first byte, size int) []byte {
	switch {
	case size < 126:
		return append(dst, first, byte(size))
	case size <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, first, 126), uint16(size))
	default:
		return binary.BigEndian.AppendUint64(append(dst, first, 127), uint64(size))
	}
}

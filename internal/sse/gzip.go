package sse

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
)

// gzipHeader names deflate, and no file, time or system (RFC 1952).
const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// A gzipMember frames deflate blocks that were made elsewhere, so that a stream
// needs no compressor of its own.
type gzipMember struct{ crc, size uint32 }

// count must be given all the text, in order.
func (g *gzipMember) count(text []byte) {
	g.crc, g.size = crc32.Update(g.crc, crc32.IEEETable, text), g.size+uint32(len(text))
}

// appendStored counts text, and appends it in blocks that are not compressed.
func (g *gzipMember) appendStored(dst, text []byte) []byte {
	g.count(text)
	for block := range slices.Chunk(text, math.MaxUint16) {
		size := uint16(len(block))
		dst = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(append(dst, 0), size), ^size)
		dst = append(dst, block...)
	}
	return append(dst, 0, 0, 0, 0xff, 0xff) // Go's reader passes nothing on before this sync flush
}

func (g *gzipMember) appendEnd(dst []byte) []byte {
	const lastBlock = "\x01\x00\x00\xff\xff"
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(append(dst, lastBlock...), g.crc), g.size)
}

package recode

import (
	"bytes"
	"compress/flate"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/spillway-gateway/spillway/hub"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func events(run []byte, shared bool) *hub.Message {
	return &hub.Message{Text: []byte("["), Runs: [][]byte{run}, End: "]", Size: len(run) + 2, Compress: true, Shared: shared}
}

func keepingUp() *Share { return &Share{SweepTime: func() time.Duration { return 0 }} }

var batch = []byte(strings.Repeat(`{"route":"M4"},`, 100))

func TestASharedMessageIsCompressedOnce(t *testing.T) {
	var d Deflater
	first := d.Deflate(events(batch, true), MaxWindowBits, keepingUp())
	if again := d.Deflate(events(batch, true), MaxWindowBits, keepingUp()); &again[0] != &first[0] {
		t.Error("the second reader got bytes of its own")
	}
	shorter := d.Deflate(events(batch[:900], true), MaxWindowBits, keepingUp())
	joined := bytes.Join([][]byte{shorter, first, []byte("\x01\x00\x00\xff\xff")}, nil)
	text, err := io.ReadAll(flate.NewReader(bytes.NewReader(joined)))
	if want := "[" + string(batch[:900]) + "][" + string(batch) + "]"; err != nil || string(text) != want {
		t.Errorf("joined, the two inflate to %.40q and %v", text, err)
	}
}

func TestWithoutTimeOnlyWhatManyShareIsCompressed(t *testing.T) {
	var d Deflater
	d.budget.spentUntil.Store(int64(time.Hour))
	if d.Deflate(events(batch, false), MaxWindowBits, keepingUp()) != nil {
		t.Error("one reader's message was compressed")
	}
	for reader := 1; reader <= 2*manyReaders; reader++ {
		if compressed := d.Deflate(events(batch, true), MaxWindowBits, keepingUp()) != nil; compressed != (reader >= manyReaders) {
			t.Errorf("for reader %d, compressed is %v", reader, compressed)
		}
	}
}

func TestAMessageIsNeverMadeLarger(t *testing.T) {
	run := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(run)
	if blocks := new(Deflater).Deflate(events(run, false), MaxWindowBits, keepingUp()); blocks != nil {
		t.Errorf("%d random bytes became %d", len(run), len(blocks))
	}
}

func TestCompressionCostsMoreOnceTheSweepsFallBehind(t *testing.T) {
	var b budget
	if usual, behind := b.charge(1000, gatewayRate(0)), b.charge(1000, gatewayRate(time.Second)); behind < 4*usual {
		t.Errorf("a message costs %v, and %v when behind", usual, behind)
	}
}

func TestOneReaderCannotSpendAllTheTime(t *testing.T) {
	var d Deflater
	greedy := keepingUp()
	greedy.spentUntil.Store(int64(time.Hour))
	if d.Deflate(events(batch, true), MaxWindowBits, greedy) != nil {
		t.Error("a message was compressed for a reader that has had its share")
	}
	other := keepingUp()
	if d.Deflate(events(batch, true), MaxWindowBits, other) == nil || other.spentUntil.Load() == 0 {
		t.Error("another reader's was not compressed, or not charged to it")
	}
	if d.Deflate(events(batch, true), MaxWindowBits, greedy) == nil {
		t.Error("what was compressed already went plain")
	}
}

package eventlog_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/spillway-gateway/spillway/ackproto"
	"github.com/spillway-gateway/spillway/hub/internal/eventlog"
)

func event(seq uint64, size int) *ackproto.Event {
	return &ackproto.Event{Seq: seq, TS: 1_800_000_000_000, Data: bytes.Repeat([]byte("7"), size)}
}

// Under random appends and drops, runs tile the log exactly, and never change.
func TestRunsHoldWhatWasAppended(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		log := eventlog.After(100)
		var want, runs [][]byte
		for seq := uint64(101); seq < 600; seq++ {
			e := event(seq, 1+random.IntN(1+random.IntN(3000)))
			want, runs = append(want, append(e.Append(nil), ',')), append(runs, log.Append(e, random.IntN(3), 0))
			if random.IntN(50) == 0 {
				log.DropWhile(func(last uint64) bool { return last+40 < seq })
			}
		}
		var got []byte
		for seq := log.First(); seq <= log.Head(); {
			run, count := log.Run(seq, 1+random.IntN(9), 5000)
			if got, seq = append(got, run...), seq+uint64(count); len(run) > 5000 {
				t.Fatalf("seed %d: a run has %d bytes", seed, len(run))
			}
		}
		held := bytes.Join(want[log.First()-101:], nil)
		if !bytes.Equal(got, held) || log.BytesAfter(0) != int64(len(held)) || !slices.EqualFunc(runs, want, bytes.Equal) {
			t.Fatalf("seed %d: the log has lost or changed events", seed)
		}
		if log.DropWhile(func(uint64) bool { return true }); log.Size() != 0 || log.First() != 600 {
			t.Fatalf("seed %d: an empty log has %d bytes and starts at %d", seed, log.Size(), log.First())
		}
	}
}

func TestALogThatIsKeptShortWastesLittle(t *testing.T) {
	var log eventlog.Log
	for seq := range uint64(5000) {
		log.Append(event(seq+1, 60), 0, 0)
		log.DropWhile(func(last uint64) bool { return last+50 < seq })
		if held := log.BytesAfter(0); seq > 50 && log.Size() > 2*held {
			t.Fatalf("%d bytes of events take %d", held, log.Size())
		}
	}
}

func TestSettingTheClockChangesNoAge(t *testing.T) {
	var log eventlog.Log
	const hour = 3_600_000
	log.Append(&ackproto.Event{Seq: 1, TS: 2*hour + 1000, Data: []byte("1")}, 9, 2*hour)
	log.Append(&ackproto.Event{Seq: 2, TS: hour + 2000, Data: []byte("1")}, 0, hour)
	if first, second := log.AcceptedAt(1), log.AcceptedAt(2); first != time.Second || second != 2*time.Second {
		t.Errorf("accepted at %v and %v", first, second)
	}
}

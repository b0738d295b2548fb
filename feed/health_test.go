package feed_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-gateway/spillway/feed"
)

func TestOneNoticeEachWayWithManyFailingKeys(t *testing.T) {
	run(t, perKey(numbered(342)...), answer, func(r *rig) {
		r.until(10)
		r.set(fail)
		r.until(299.99)
		r.equal("keys not covered", len(r.Coverage().NotCovered), 342)
		r.set(answer)
		r.until(400)
		r.wantStates("live 0s", "silent 40s", "live 5m0s")
		r.want("log WARN", 40, 100, 160, 220, 280)
		r.wantCoverage(342, nil, nil)
	})
}

func TestEveryOutageIsNoticed(t *testing.T) {
	run(t, bulk(), answer, func(r *rig) {
		for _, start := range []float64{5, 105} {
			r.until(start)
			r.set(fail)
			r.until(start + 50)
			r.set(answer)
		}
		r.until(200)
		r.wantStates("live 0s", "silent 30s", "live 1m0s", "silent 2m10s", "live 2m40s")
	})
}

func TestAShortOutageLogsAtDebugLevelOnly(t *testing.T) {
	run(t, bulk(), answer, func(r *rig) {
		r.set(fail)
		r.until(15)
		r.set(answer)
		r.until(100)
		r.wantStates("live 0s")
		r.want("log DEBUG", 10)
		r.want("log WARN")
	})
}

func TestAFeedThatNeverAnsweredIsSilentAfterOneCycle(t *testing.T) {
	run(t, perKey("a", "b", "c", "d"), fail, func(r *rig) {
		r.until(100)
		r.wantStates("silent 7.5s")
	})
}

func TestAnInheritedSuccessDefersSilence(t *testing.T) {
	cfg := bulk()
	cfg.LastSuccess = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Add(-5 * time.Second) // fake time starts then
	run(t, cfg, fail, func(r *rig) {
		r.until(100)
		r.wantStates("silent 25s")
	})
}

func TestHungFetchesDelaySilenceByOneTimeoutAtMost(t *testing.T) {
	run(t, perKey(numbered(342)...), answer, func(r *rig) {
		r.set(hang)
		r.until(1000)
		r.wantStates("live 0s", "silent 1m0s")
	})
	run(t, perKey(numbered(342)...), hang, func(r *rig) {
		r.until(1000)
		r.wantStates("silent 1m0s")
	})
}

func TestOneFailingKeyIsNotCoveredAndTheFeedStaysLive(t *testing.T) {
	run(t, perKey("a", "b"), answer, func(r *rig) {
		r.set(fail, "b")
		r.until(49)
		r.want("fetch b", 5, 15, 25, 35, 45)
		r.want("withdraw b")
		r.wantCoverage(1, []string{"b"}, nil)
		r.wantStates("live 0s")
	})
}

func TestCoverageAgesDuringAHungFetch(t *testing.T) {
	run(t, perKey("a", "b"), answer, func(r *rig) {
		r.until(6)
		r.set(hang)
		r.until(20)
		r.wantCoverage(2, nil, nil)
		before := r.Status()
		r.until(36)
		r.wantCoverage(0, []string{"a", "b"}, nil)
		r.equal("status after asking", r.Status(), before)
	})
}

func TestABlockedDeliveryFailsThePollAndNeverBlocksStatus(t *testing.T) {
	cfg := bulk()
	cfg.Deliver = func(ctx context.Context, _, _ string) error { return hang(ctx) }
	run(t, cfg, answer, func(r *rig) {
		r.equal("state", r.Status().State, feed.Starting)
		r.until(31)
		r.wantStates("silent 30s")
	})
}

func TestARefusalIsReportedOnceRetriedAndCleared(t *testing.T) {
	run(t, perKey("a", "b"), answer, func(r *rig) {
		r.set(refuse, "b")
		r.until(39)
		r.wantCoverage(1, nil, []string{"b"})
		r.set(answer, "b")
		r.until(49)
		r.wantCoverage(2, nil, nil)
		r.set(refuse, "b")
		r.until(69)
		r.want("refused b", 5, 55)
		r.want("withdraw b", 15, 65)
	})
}

func TestASourceThatRefusesEverythingIsSilentAndLosesNothing(t *testing.T) {
	run(t, perKey("a", "b"), answer, func(r *rig) {
		r.until(6)
		r.set(refuse)
		r.until(99)
		r.wantCoverage(0, nil, []string{"a", "b"})
		r.set(answer)
		r.until(200)
		r.wantStates("live 0s", "silent 35s", "live 1m40s")
		r.want("withdraw a")
		r.want("withdraw b")
	})
}

func TestAFailedWithdrawalIsRepeated(t *testing.T) {
	cfg := perKey("a", "b")
	results := make(chan error, 3)
	results <- errors.New("not now")
	results <- nil
	results <- nil
	cfg.Withdraw = func(context.Context, string) error { return <-results }
	run(t, cfg, answer, func(r *rig) {
		r.set(refuse, "b")
		r.until(100)
		r.equal("withdrawals", 3-len(results), 2)
	})
}

func TestStreamedKeysAreSkippedAndCoveredButAreNoSuccess(t *testing.T) {
	run(t, perKey("a", "b"), answer, func(r *rig) {
		r.stream(true, "b")
		r.set(fail)
		r.until(31)
		r.want("fetch b")
		r.wantCoverage(1, []string{"a"}, nil)
		r.stream(true, "a")
		r.until(199)
		r.wantCoverage(2, nil, nil)
		r.stream(false, "a", "b")
		r.set(answer, "b")
		r.until(209)
		r.wantStates("live 0s", "silent 30s", "live 40s")
	})
}

func TestBulkCoverage(t *testing.T) {
	cfg := bulk()
	cfg.Keys = []string{"a", "missing", "pushed"}
	cfg.KeysOf = func(string) []string { return []string{"extra", "a"} }
	run(t, cfg, answer, func(r *rig) {
		r.stream(true, "pushed")
		r.until(11)
		r.wantCoverage(3, []string{"missing"}, nil)
		r.set(refuse)
		r.until(21)
		r.wantCoverage(1, []string{"a", "extra", "missing"}, nil)
	})
}

func TestOnlyFetchAndIntervalAreRequired(t *testing.T) {
	fetch := func(_ context.Context, key string) (string, error) {
		if key == "gone" {
			return "", feed.ErrRefused
		}
		return key, nil
	}
	for _, bad := range []config{{Fetch: fetch}, {Interval: 1}, {Fetch: fetch, Interval: 1, Timeout: -1}} {
		if _, err := feed.New(bad); err == nil {
			t.Errorf("accepted %+v", bad)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		p, err := feed.New(config{Fetch: fetch, Interval: time.Second, PerKey: true, Keys: []string{"a", "gone"}})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2900*time.Millisecond)
		defer cancel()
		p.Run(ctx)
		if got := p.Status().Polls; got != (feed.Polls{OK: 3, Refused: 3}) {
			t.Errorf("polls: %+v", got)
		}
	})
}

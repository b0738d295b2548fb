package feed

import (
	"container/heap"
	"math"
	"time"
)

const (
	// hangsToBackOff is how many timeouts, while other keys succeed, cost a key
	// its regular tick.
	hangsToBackOff = 2
	// A backed-off key rests for 2^hangs timeouts, up to 2^maxBackoffDoublings.
	maxBackoffDoublings = 5
	// restPerHang is how many timeouts belong to the healthy keys after a
	// backed-off key has hung. Hanging keys thus share a fifth of the time at
	// most, however many there are.
	restPerHang = 4
)

// A job is the one pending fetch of a key, or of a bulk feed.
type job struct {
	key   string
	due   time.Time // zero until the job is first scheduled
	queue *queue    // nil while the job runs, and once it is removed
	index int       // within queue

	outcome   outcome
	ended     time.Time // when outcome was recorded
	successes uint64    // the feed's count of successes at that time
	hangs     int       // timeouts since the last success, while other keys succeeded
	refused   bool
	withdrawn bool // owned by Run
}

// A queue is a heap of jobs, earliest first.
type queue []*job

func (q *queue) Len() int           { return len(*q) }
func (q *queue) Less(i, j int) bool { return (*q)[i].due.Before((*q)[j].due) }

func (q *queue) Swap(i, j int) {
	jobs := *q
	jobs[i], jobs[j] = jobs[j], jobs[i]
	jobs[i].index, jobs[j].index = i, j
}

func (q *queue) Push(x any) {
	j := x.(*job)
	j.queue, j.index = q, len(*q)
	*q = append(*q, j)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	j := (*q)[last]
	(*q)[last], j.queue = nil, nil
	*q = (*q)[:last]
	return j
}

// A schedule decides which job runs next. It is not safe for concurrent use.
type schedule struct {
	interval, timeout time.Duration

	origin  time.Time // ticks are offsets from it, repeated every interval
	batches int       // calls of add so far

	regular   queue
	backedOff queue
	restUntil time.Time // no backed-off job starts earlier
	resumeAt  time.Time // no job at all starts earlier

	// After a timeout the key that succeeded last goes first. It shows at once
	// whether the source is alive, so a run of hanging keys cannot pass for silence.
	witness     *job
	needWitness bool
}

// add spreads jobs evenly over the interval. Each call is offset by the golden
// ratio, which keeps the rate nearly flat when keys come one at a time.
func (s *schedule) add(jobs []*job, now time.Time) {
	if len(jobs) == 0 {
		return
	}
	if s.batches == 0 {
		s.origin = now
	}
	_, offset := math.Modf(float64(s.batches) * math.Phi)
	s.batches++
	step := float64(s.interval) / float64(len(jobs))
	for i, j := range jobs {
		j.due = s.tick(s.origin.Add(time.Duration((float64(i)+offset)*step)), later(now, s.resumeAt))
		heap.Push(&s.regular, j)
	}
}

func (s *schedule) remove(j *job) {
	if j.queue != nil {
		heap.Remove(j.queue, j.index)
	}
}

// tick returns the first of from, from+interval, ... that is not before earliest.
func (s *schedule) tick(from, earliest time.Time) time.Time {
	late := earliest.Sub(from)
	if late <= 0 {
		return from
	}
	return from.Add((late + s.interval - 1) / s.interval * s.interval)
}

// next returns the job to run next and when it may start, or nil if there is none.
func (s *schedule) next(now time.Time) (j *job, start time.Time) {
	if w := s.witness; s.needWitness && w != nil && w.queue != nil && !w.due.After(now) {
		return w, w.due
	}
	if len(s.regular) > 0 {
		j, start = s.regular[0], s.regular[0].due
	}
	if len(s.backedOff) > 0 {
		retry := s.backedOff[0]
		if at := later(retry.due, s.restUntil); j == nil || at.Before(start) {
			return retry, at
		}
	}
	return j, start
}

// requeue gives a job that has just ended its next tick.
func (s *schedule) requeue(j *job, now time.Time) {
	switch {
	case j.outcome == succeeded:
		s.witness, s.needWitness = j, false
	case j == s.witness:
		s.witness = nil
	}
	into, earliest := &s.regular, now
	if j.outcome == hung {
		s.needWitness = true
		if j.hangs >= hangsToBackOff {
			into, earliest = &s.backedOff, now.Add(s.timeout<<min(j.hangs, maxBackoffDoublings))
			s.restUntil = now.Add(restPerHang * s.timeout)
		}
	}
	j.due = s.tick(j.due.Add(s.interval), earliest)
	heap.Push(into, j)
}

// postpone moves the whole schedule so that nothing starts before until. The
// keys keep their order and spacing, so no burst follows the pause.
func (s *schedule) postpone(until time.Time) {
	s.resumeAt, s.restUntil = until, later(s.restUntil, until)
	if len(s.regular) == 0 || !s.regular[0].due.Before(until) {
		return
	}
	delay := until.Sub(s.regular[0].due)
	s.origin = s.origin.Add(delay)
	for _, j := range s.regular {
		j.due = j.due.Add(delay)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

package session

import "context"

// A backlog holds, in order, a message that may have to wait and all that came
// after it. A goroutine of its own performs them, so that the client's acks are
// read meanwhile. Both exist only for that long.
type backlog struct {
	tasks  []task
	bytes  int
	cancel context.CancelFunc
	done   chan struct{}
}

type task struct {
	do      func(context.Context)
	size    int
	mayWait bool
}

func (s *Session) enqueue(t task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Stopped() {
		return
	}
	if s.backlog == nil {
		ctx, cancel := context.WithCancel(context.Background())
		s.backlog = &backlog{cancel: cancel, done: make(chan struct{})}
		s.backlogged.Store(true)
		go s.workOff(ctx)
	}
	s.backlog.tasks = append(s.backlog.tasks, t)
	s.backlog.bytes += t.size
	if t.mayWait {
		s.waiting.Add(1)
	}
	s.noteLoadLocked()
}

func (s *Session) workOff(ctx context.Context) {
	for t, ok := s.dequeue(); ok; t, ok = s.dequeue() {
		if t.do(ctx); t.mayWait {
			s.waiting.Add(-1)
		}
	}
}

// takeTurn reports whether Handle's caller may perform a message itself. It lets
// a backlog finish that no longer waits for anything, since a busy client would
// otherwise keep one for ever.
func (s *Session) takeTurn() bool {
	if s.waiting.Load() > 0 {
		return false
	}
	if s.backlogged.Load() {
		s.Settle()
	}
	return true
}

// dequeue returns the next task, or ends the backlog.
func (s *Session) dequeue() (next task, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.noteLoadLocked()
	b := s.backlog
	if len(b.tasks) == 0 || s.Stopped() {
		s.backlog = nil
		s.backlogged.Store(false)
		b.cancel()
		close(b.done)
		return task{}, false
	}
	next = b.tasks[0]
	b.tasks[0] = task{}
	b.tasks, b.bytes = b.tasks[1:], b.bytes-next.size
	return next, true
}

// Settle waits until all that Handle has taken is performed. A transport calls
// it before it stops the session for what the client did next.
func (s *Session) Settle() {
	s.mu.Lock()
	b := s.backlog
	s.mu.Unlock()
	if b != nil {
		<-b.done
	}
}

func (s *Session) abandonBacklog() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backlog != nil {
		s.backlog.cancel()
	}
	s.noteLoadLocked()
}

package socket

import (
	"os"
	"runtime"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestYieldRunsAReaderOnTheOnlyCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	in, out, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = out.Close() }()
	received := make(chan struct{}, 1)
	go func() {
		defer func() { _ = in.Close() }()
		for _, err := in.Read([]byte{0}); err == nil; _, err = in.Read([]byte{0}) {
			received <- struct{}{}
		}
	}()
	const rounds = 200
	prompt := 0
	for range rounds {
		if _, err := out.Write([]byte{1}); err != nil {
			t.Fatal(err)
		}
		Yield()
		prompt += len(received)
		<-received
	}
	// The scheduler promises no order, and now and then lets this goroutine go first.
	if prompt < rounds/2 {
		t.Errorf("the reader ran during %d of %d yields", prompt, rounds)
	}
}

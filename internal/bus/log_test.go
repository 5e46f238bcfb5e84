package bus_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
)

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// publish stores batches from to to, each holding its own number, trying again as an edge would.
func publish(t *testing.T, b *bus.Bus, from, to uint64) {
	t.Helper()
	for seq := from; seq <= to; seq++ {
		expect.Eventually(t, "an acknowledgement", func() bool { return b.PublishBatch(7, seq, fmt.Append(nil, seq))(t.Context()) == nil })
	}
}

// follow starts a follower, and returns a function that expects the next messages to be from to to.
func follow(t *testing.T, b *bus.Bus, after uint64) (expect func(from, to uint64)) {
	ctx, cancel := context.WithCancel(patient(t))
	got, done := make(chan string, 1<<14), make(chan error)
	go func() {
		done <- b.Follow(ctx, after, func(seq uint64, data []byte) { got <- fmt.Sprintf("%d:%s", seq, data) })
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("Follow returned %v", err)
		}
	})
	return func(from, to uint64) {
		t.Helper()
		for seq := from; seq <= to; seq++ {
			select {
			case s := <-got:
				if want := fmt.Sprintf("%d:%d", seq, seq); s != want {
					t.Fatalf("followed %s, want %s", s, want)
				}
			case <-ctx.Done():
				t.Fatalf("message %d never came", seq)
			}
		}
	}
}

func fetch(t *testing.T, r *bus.LogReader, n int) (all []bus.Message) {
	t.Helper()
	expect.Eventually(t, "the messages", func() bool {
		got, err := r.Fetch(t.Context(), n-len(all))
		if err != nil {
			t.Log(err)
		}
		all = append(all, got...)
		return len(all) == n
	})
	return all
}

func awaitLag(t *testing.T, r *bus.LogReader, want uint64) {
	t.Helper()
	expect.Eventually(t, fmt.Sprint("a lag of ", want), func() bool {
		lag, err := r.Lag(t.Context())
		return err == nil && lag == want
	})
}

func TestARepeatedBatchIsStoredOnce(t *testing.T) {
	t.Parallel()
	b := natstest.Start(t).Bus
	publish(t, b, 1, 3)
	publish(t, b, 2, 4)
	expect.NoError(t, b.Setup(patient(t)))
	if last, err := b.LastSeq(t.Context()); last != 4 || err != nil {
		t.Fatalf("LastSeq = %d, %v; want 4", last, err)
	}
}

func TestFollowReadsStoredThenNewMessagesAcrossARestart(t *testing.T) {
	t.Parallel()
	s := natstest.Start(t)
	publish(t, s.Bus, 1, 600) // More than a page.
	expect := follow(t, s.Connect(), 10)
	publish(t, s.Bus, 601, 620)
	expect(11, 620)
	s.Restart()
	publish(t, s.Bus, 621, 640)
	expect(621, 640)
}

func TestFollowNoticesAReplacedLog(t *testing.T) {
	t.Parallel()
	b := natstest.Start(t).Bus
	publish(t, b, 1, 3)
	err := b.Follow(patient(t), 50, func(seq uint64, _ []byte) { t.Errorf("was given message %d", seq) })
	if !errors.Is(err, bus.ErrLogReplaced) {
		t.Fatal(err)
	}
}

func TestWritersShareTheLogAndTrimWaitsForBothReaders(t *testing.T) {
	t.Parallel()
	s, ctx := natstest.Start(t), patient(t)
	one, err := s.Bus.LogReader(ctx)
	expect.NoError(t, err)
	two, err := s.Connect().LogReader(ctx)
	expect.NoError(t, err)
	trimmedTo := func(first uint64) {
		t.Helper()
		expect.NoError(t, s.Bus.Trim(ctx))
		follow(t, s.Bus, 0)(first, 10)
	}
	publish(t, s.Bus, 1, 10)
	messages := append(fetch(t, one, 4), fetch(t, two, 6)...)
	awaitLag(t, one, 10)
	for i, m := range messages {
		if m.Seq != uint64(i+1) || string(m.Data) != fmt.Sprint(i+1) {
			t.Fatalf("message %d is %d: %s", i+1, m.Seq, m.Data)
		}
		if m.Seq != 6 {
			expect.NoError(t, m.Ack())
		}
	}
	awaitLag(t, one, 1)
	trimmedTo(1)
	expect.NoError(t, s.Bus.SetReconciled(ctx, 3))
	trimmedTo(4)
	expect.NoError(t, s.Bus.SetReconciled(ctx, 9))
	trimmedTo(6)

	expect.NoError(t, messages[5].Nak())
	expect.NoError(t, fetch(t, one, 1)[0].Ack())
	awaitLag(t, one, 0)
	trimmedTo(10)
}

func TestAClusterLosesItsLeader(t *testing.T) {
	t.Parallel()
	c := natstest.StartCluster(t)
	r, err := c.Bus.LogReader(patient(t))
	expect.NoError(t, err)
	expect := follow(t, c.Connect(), 0)
	publish(t, c.Bus, 1, 20)
	expect(1, 20)
	c.Leader().Stop()
	stopped := time.Now()
	publish(t, c.Bus, 21, 40)
	stored := time.Now()
	expect(21, 40)
	t.Logf("stored %v after the leader stopped, and followed %v later", stored.Sub(stopped), time.Since(stored))
	fetch(t, r, 40)
}

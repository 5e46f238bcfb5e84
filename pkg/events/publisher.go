package events

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	// maxInFlight is how many batches may await acknowledgement.
	maxInFlight  = 32
	retryPublish = 100 * time.Millisecond
)

// The publisher sends the spool to the sink, in order. While it is caught up it reads what the sealer wrote a moment
// ago, from the page cache, so live traffic and replay are one path and neither waits for the disk.
type publisher struct {
	spool           *spool
	sink            Sink
	log, failureLog zerolog.Logger

	published, failures atomic.Uint64
	// progress is raised by each acknowledgement and failure.
	progress signal
	failing  bool
}

// A flight is a record on its way to the sink, or a damaged one, which has no wait.
type flight struct {
	end  int64
	wait func(context.Context) error
}

func (p *publisher) run(ctx context.Context) {
	reader := &spoolReader{spool: p.spool}
	defer reader.close()
	for {
		err := p.attempt(ctx, reader)
		if ctx.Err() != nil {
			return
		}
		p.failing = true
		p.failures.Add(1)
		p.progress.raise()
		p.failureLog.Warn().Err(err).Int64("bytes", p.spool.pending()).Msg("usage is not reaching the log, and waits in the spool")
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryPublish):
		}
	}
}

// attempt sends from the first unacknowledged record onwards, until something fails.
func (p *publisher) attempt(ctx context.Context, reader *spoolReader) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	reader.at = p.spool.acked.Load()

	// One batch goes alone first, so that a sink that is away or full is not sent a window of them at every attempt.
	first, err := p.send(ctx, reader)
	if err == nil {
		err = p.land(ctx, first)
	}
	if err != nil {
		return err
	}

	flights, landed := make(chan flight, maxInFlight), make(chan struct{})
	go func() {
		defer close(landed)
		for f := range flights {
			if err := p.land(ctx, f); err != nil {
				fail(err)
				return
			}
		}
	}()
	for ctx.Err() == nil {
		f, err := p.send(ctx, reader)
		if err != nil {
			fail(err)
			break
		}
		select {
		case flights <- f:
		case <-ctx.Done():
		}
	}
	close(flights)
	<-landed
	return context.Cause(ctx)
}

func (p *publisher) send(ctx context.Context, reader *spoolReader) (flight, error) {
	h, batch, err := reader.next(ctx)
	f := flight{end: reader.at}
	if batch != nil {
		f.wait = p.sink.PublishBatch(h.Boot, h.Seq, batch)
	}
	return f, err
}

func (p *publisher) land(ctx context.Context, f flight) error {
	if f.wait != nil {
		if err := f.wait(ctx); err != nil {
			return err
		}
		p.published.Add(1)
		if p.failing {
			p.failing = false
			p.log.Info().Int64("bytes", p.spool.pending()).Msg("usage is reaching the log again")
		}
	}
	p.spool.ack(f.end)
	p.progress.raise()
	return nil
}

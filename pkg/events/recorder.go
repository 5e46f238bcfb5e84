package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

// A Sink is the log, as an edge sees it.
type Sink interface {
	// PublishBatch sends an encoded batch behind those sent before it, and must not use the bytes after it returns.
	// wait gives nil once the batch is durable. Both must give up within seconds: the Recorder tries again.
	PublishBatch(boot, seq uint64, batch []byte) (wait func(context.Context) error)
}

// DefaultMaxSpoolBytes holds about 25 million events.
const DefaultMaxSpoolBytes = 1 << 30

// Config configures a Recorder. Dir and Sink are required.
type Config struct {
	// Dir is the spool's folder. It is created if need be, made private, and locked until Close.
	Dir string
	// Boot identifies this run of the edge, and must never be used twice. The default is random.
	Boot uint64
	Sink Sink
	// Charges, if set, is called by one goroutine before each batch is sealed, and appends at most MaxChargeBytes to dst.
	// If it appends anything, that is sealed as the Charges of batch seq; otherwise seq may be offered again. After it
	// appends 16 KiB or more it is called again at once. It must not call Record, Flush or Close.
	Charges func(seq uint64, dst []byte) []byte
	// MaxSpoolBytes is the size at which the spool is full. The default is DefaultMaxSpoolBytes.
	MaxSpoolBytes int64
	Log           zerolog.Logger
}

const (
	// maxHeldBytes bounds the events in memory. maxHeldSpare is the bound on those of requests that were not admitted
	// while the Recorder is Full, so that a flood of 503s leaves room for the requests still in flight.
	maxHeldBytes = 32 << 20
	maxHeldSpare = maxHeldBytes / 4
	// stallAfter is how long Record waits for the sealer before the Recorder counts as Full.
	stallAfter = time.Second
	// closePatience is how long Close waits for each acknowledgement.
	closePatience = 3 * time.Second
)

// ErrClosed is returned by Flush after Close.
var ErrClosed = errors.New("the recorder is closed")

// A Recorder takes events to a Sink, by way of a spool that outlasts outages and restarts. A killed process loses only
// what was not yet sealed: the last few milliseconds. It is safe for concurrent use.
type Recorder struct {
	buffers   *buffers
	spool     *spool
	sealer    *sealer
	publisher *publisher
	log       zerolog.Logger
	dropLog   zerolog.Logger

	dropped atomic.Uint64
	stop    context.CancelFunc
	// spoolDone and publisherDone are closed as those goroutines end.
	spoolDone, publisherDone chan struct{}
	closeOnce                sync.Once
	closeErr                 error
}

// Open starts a Recorder, which first sends whatever earlier runs left in the spool. It does not wait for the Sink.
func Open(c Config) (*Recorder, error) {
	if c.Dir == "" || c.Sink == nil || c.MaxSpoolBytes < 0 {
		return nil, errors.New("a recorder needs a Dir, a Sink and a MaxSpoolBytes that is not negative")
	}
	c.Boot = cmp.Or(c.Boot, rand.Uint64())
	log := c.Log.With().Str("spool", c.Dir).Logger()
	spool, err := openSpool(c.Dir, cmp.Or(c.MaxSpoolBytes, DefaultMaxSpoolBytes), log)
	if err != nil {
		return nil, fmt.Errorf("open the spool: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Recorder{
		buffers: newBuffers(), spool: spool, log: log, dropLog: sparing(log), stop: stop,
		publisher: &publisher{spool: spool, sink: c.Sink, log: log, failureLog: sparing(log)},
		spoolDone: make(chan struct{}), publisherDone: make(chan struct{}),
	}
	r.sealer = newSealer(c, r.buffers, r.publisher, log)
	go r.sealer.run()
	go func() { defer close(r.spoolDone); spool.tend(ctx) }()
	go func() { defer close(r.publisherDone); r.publisher.run(ctx) }()
	return r, nil
}

// sparing lets through one line every ten seconds, for trouble that lasts.
func sparing(log zerolog.Logger) zerolog.Logger {
	return log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Second})
}

// Record copies the event, clipped to MaxText and MaxItems. It does no I/O and does not allocate.
//
// It waits only if 32 MiB of events are ahead of it in memory. If the spool has no room for those, or the Recorder is
// closed, the event is dropped, counted and logged: a caller avoids that by refusing requests while Full.
func (r *Recorder) Record(e *Event) {
	if r.buffers.held.Load() >= maxHeldSpare && !r.awaitRoom(e.Outcome == Admitted) {
		r.drop("the spool and the memory behind it are full")
		return
	}
	ok, filled := r.buffers.add(e)
	if !ok {
		r.drop("the recorder is closed")
		return
	}
	r.sealer.wake()
	if filled && r.buffers.held.Load() >= batchTarget {
		r.sealer.hurry.send()
		// With every processor busy, the sealer would otherwise wait 10 ms or more for its turn.
		runtime.Gosched()
	}
}

func (r *Recorder) awaitRoom(admitted bool) bool {
	s := r.sealer
	if !admitted && s.full.Load() {
		return false
	}
	for r.buffers.held.Load() >= maxHeldBytes {
		progress := s.progress.next()
		if s.blocked.Load() {
			return false
		}
		if r.buffers.held.Load() < maxHeldBytes {
			break
		}
		select {
		case <-progress:
		case <-time.After(stallAfter):
			s.setFull(errors.New("the disk is not keeping up"))
			s.wake()
		}
	}
	return true
}

func (r *Recorder) drop(cause string) {
	total := r.dropped.Add(1)
	r.dropLog.Error().Uint64("total", total).Msg("dropping usage events: " + cause)
}

// Wake says that Config.Charges has something to append. It costs one atomic load while the Recorder is busy.
func (r *Recorder) Wake() { r.sealer.wake() }

// Full reports that events cannot be stored, because the spool or its disk is full, failing or stalled. Requests should
// be refused until it clears, which it does by itself. It costs one atomic load.
func (r *Recorder) Full() bool { return r.sealer.full.Load() }

// Flush seals everything recorded so far and waits until the Sink has acknowledged it, and all before it, or ctx ends.
func (r *Recorder) Flush(ctx context.Context) error {
	sealed := make(chan int64, 1)
	var end int64
	select {
	case r.sealer.flushes <- sealed:
	case <-r.sealer.done:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case end = <-sealed:
	case <-ctx.Done():
		return ctx.Err()
	}
	for progress := r.publisher.progress.next(); r.spool.acked.Load() < end; progress = r.publisher.progress.next() {
		select {
		case <-progress:
		case <-r.publisherDone:
			if r.spool.acked.Load() < end {
				return ErrClosed
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Close seals what is left and sends it, for as long as the Sink keeps acknowledging and ctx lasts. The rest is made
// durable in the spool, even past MaxSpoolBytes, for the next Open. An error means that events are, or may be, lost.
func (r *Recorder) Close(ctx context.Context) error {
	r.closeOnce.Do(func() {
		lost, err := r.sealer.close(ctx)
		r.dropped.Add(lost)
		r.drain(ctx)
		r.stop()
		<-r.spoolDone
		if r.closeErr = errors.Join(err, r.spool.close()); r.closeErr != nil {
			r.log.Error().Err(r.closeErr).Msg("usage may be lost")
		}
		if left := r.spool.pending(); left > 0 {
			r.log.Warn().Int64("bytes", left).Msg("usage stays in the spool, and is sent after the next start")
		}
		select {
		case <-r.publisherDone:
		case <-ctx.Done(): // It is inside the Sink, and changes nothing on disk when it comes out.
		}
	})
	return r.closeErr
}

func (r *Recorder) drain(ctx context.Context) {
	p := r.publisher
	failures := p.failures.Load()
	for progress := p.progress.next(); r.spool.pending() > 0 && p.failures.Load() == failures; progress = p.progress.next() {
		select {
		case <-progress:
		case <-time.After(closePatience):
			return
		case <-ctx.Done():
			return
		}
	}
}

// Stats are a Recorder's counts since Open, and its present state.
type Stats struct {
	// Events and Batches count what was sealed.
	Events, Batches uint64
	// Published counts acknowledged batches, earlier runs' included, and PublishFailures the attempts that failed.
	Published, PublishFailures uint64
	// Dropped counts lost events: see Record and Close.
	Dropped uint64
	// Corrupt counts torn or damaged records skipped in the spool.
	Corrupt uint64
	// TimesFull counts the times that Full became true, and SpoolErrors the failures to sync, read or remove a file.
	TimesFull, SpoolErrors uint64
	// SpoolBytes is how much of the spool is not yet acknowledged.
	SpoolBytes int64
	Full       bool
}

// Stats never blocks.
func (r *Recorder) Stats() Stats {
	return Stats{
		Events:          r.sealer.events.Load(),
		Batches:         r.sealer.batches.Load(),
		Published:       r.publisher.published.Load(),
		PublishFailures: r.publisher.failures.Load(),
		Dropped:         r.dropped.Load(),
		Corrupt:         r.spool.corrupt.Load(),
		TimesFull:       r.sealer.timesFull.Load(),
		SpoolErrors:     r.spool.errors.Load(),
		SpoolBytes:      r.spool.pending(),
		Full:            r.Full(),
	}
}

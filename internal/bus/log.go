package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// LogStream names the stream that holds the log.
const LogStream = "WEIR_LOG"

const (
	logSubjects = "weir.log.>"
	edgePrefix  = "weir.log.edge."
	// The server repeats each message here once it is stored, with its place in the log.
	liveSubjects = "weir.live.>"

	largestLog  = 1 << 40
	smallestLog = 4 << 20
)

func (b *Bus) setupLog(ctx context.Context) error {
	s, err := b.js.Stream(ctx, LogStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return b.createLog(ctx)
	} else if err != nil {
		return err
	}
	if c := s.CachedInfo().Config; b.maxLogBytes > 0 && c.MaxBytes != b.maxLogBytes {
		// The server makes a stream fit a lower limit by dropping its oldest messages.
		if held := s.CachedInfo().State.Bytes; held > uint64(b.maxLogBytes) {
			return fmt.Errorf("the log holds %d bytes, more than the new limit of %d", held, b.maxLogBytes)
		}
		c.MaxBytes = b.maxLogBytes
		_, err = b.js.UpdateStream(ctx, c)
	}
	return err
}

// createLog always bounds the log below the server's storage. A log that filled the server would also block the
// checkpoints that let it be trimmed, and every revocation.
func (b *Bus) createLog(ctx context.Context) error {
	// A new log reuses the sequence numbers of any earlier one.
	if err := b.SetReconciled(ctx, 0); err != nil {
		return err
	}
	c := jetstream.StreamConfig{
		Name:        LogStream,
		Description: "Weir's usage events, until the ledger and the reconciler have them",
		Subjects:    []string{logSubjects},
		Retention:   jetstream.LimitsPolicy,
		Discard:     jetstream.DiscardNew,
		MaxBytes:    b.maxLogBytes,
		Replicas:    b.replicas(),
		AllowDirect: true,
		RePublish:   &jetstream.RePublish{Source: logSubjects, Destination: liveSubjects},
	}
	if c.MaxBytes > 0 {
		_, err := b.js.CreateStream(ctx, c)
		return err
	}
	// A client cannot ask how much storage the server has, only be refused.
	for c.MaxBytes = largestLog; ; c.MaxBytes /= 2 {
		_, err := b.js.CreateStream(ctx, c)
		if err == nil {
			break
		} else if !tooBig(err) || c.MaxBytes <= smallestLog {
			return err
		}
	}
	c.MaxBytes /= 2
	_, err := b.js.UpdateStream(ctx, c)
	return err
}

func tooBig(err error) bool {
	code := errorCode(err)
	return code == codeNoStorage || code == codeAccountFull || code == codeStreamTooBig ||
		code == codeNoPeers && strings.Contains(err.Error(), "insufficient storage")
}

// PublishBatch sends an edge's batch to the log, behind those sent before it, and makes a Bus an events.Sink. wait gives
// nil once the batch is durable, and an error within a few seconds otherwise. A repeat within two minutes is stored once.
func (b *Bus) PublishBatch(boot, seq uint64, batch []byte) (wait func(context.Context) error) {
	msg := &nats.Msg{Subject: fmt.Sprintf("%s%016x", edgePrefix, boot), Data: batch}
	// The client's own retries would reorder batches.
	ack, err := b.js.PublishMsgAsync(msg, jetstream.WithMsgID(fmt.Sprintf("%016x.%d", boot, seq)), jetstream.WithRetryAttempts(0))
	if err != nil && !b.Connected() {
		err = nats.ErrDisconnected // The client would blame its buffer, or the server's support for headers.
	}
	return func(ctx context.Context) error {
		if err != nil {
			return err
		}
		select {
		case <-ack.Ok():
			return nil
		case err := <-ack.Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// LogSpan returns the places of the oldest and newest messages that the log holds. An empty log has first > last, or
// both 0 if it is new. It waits out an absent server or leader until ctx ends.
func (b *Bus) LogSpan(ctx context.Context) (first, last uint64, err error) {
	err = retry(ctx, func(ctx context.Context) (err error) {
		first, last, err = b.logSpan(ctx)
		return err
	})
	return first, last, err
}

// LastSeq returns the place in the log of the newest message, trimmed or not, or 0 if there has been none. It asks once.
func (b *Bus) LastSeq(ctx context.Context) (uint64, error) {
	_, last, err := b.logSpan(ctx)
	return last, err
}

func (b *Bus) logSpan(ctx context.Context) (first, last uint64, err error) {
	s, err := b.js.Stream(ctx, LogStream)
	if err != nil {
		return 0, 0, fmt.Errorf("read the log's state: %w", err)
	}
	return s.CachedInfo().State.FirstSeq, s.CachedInfo().State.LastSeq, nil
}

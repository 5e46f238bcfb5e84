package ledger

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/wire"
	"github.com/weirmeter/weir/pkg/events"
)

// A message of the outside stream is its version, its kind, and then events until its end, or one void.
const (
	outsideVersion = 1
	eventsKind     = 'e'
	voidKind       = 'v'

	// A message ends with the event that takes it to either bound. That keeps it under NATS's 1 MiB.
	messageEvents = 10_000
	messageBytes  = 768 << 10
)

// PublishEvents returns once outside events, which have passed their checks, are durable. An Intake then stores them.
// After an error the first of them may be durable, and sending all again is safe.
func PublishEvents(ctx context.Context, b *bus.Bus, batch []cloudevent.Event) error {
	for len(batch) > 0 {
		var message []byte
		message, batch = encodeEvents(batch)
		if err := b.PublishOutside(ctx, message); err != nil {
			return err
		}
	}
	return nil
}

func encodeEvents(batch []cloudevent.Event) (message []byte, rest []cloudevent.Event) {
	message = append(make([]byte, 0, min(128*len(batch), messageBytes)), outsideVersion, eventsKind)
	for n := 0; n < messageEvents && len(message) < messageBytes && len(batch) > 0; n++ {
		e := &batch[0]
		message = binary.AppendVarint(appendTexts(message, e.Source, e.ID, e.Type, e.Account), e.Time.UnixNano())
		message = binary.AppendUvarint(message, uint64(len(e.Fields)))
		for _, f := range e.Fields {
			message = appendTexts(message, f.Name, f.Value)
		}
		batch = batch[1:]
	}
	return message, batch
}

func encodeVoid(v Void) []byte {
	message := appendTexts([]byte{outsideVersion, voidKind}, v.ID, v.Reason, v.Source, v.Event, v.Account, v.Type)
	return binary.AppendVarint(binary.AppendVarint(message, clamp(v.From).UnixNano()), clamp(v.To).UnixNano())
}

func appendTexts(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = wire.AppendString(dst, text)
	}
	return dst
}

// An entry is a message of the outside stream, as read. It has events, a void or a fault.
type entry struct {
	bus.OutsideMessage
	events []cloudevent.Event
	void   *Void
	fault  error
}

func countEvents(entries []entry) (count int) {
	for _, e := range entries {
		count += len(e.events)
	}
	return count
}

func readEntry(m bus.OutsideMessage) entry {
	e, r, all := entry{OutsideMessage: m}, wire.NewReader(m.Data), string(m.Data)
	text := func() string { // Every text shares one allocation.
		n := len(r.Bytes())
		return all[r.Offset()-n : r.Offset()]
	}
	instant := func() time.Time { return time.Unix(0, r.Varint()) }
	switch version, kind := r.Byte(), r.Byte(); {
	case version != outsideVersion:
		r.Fail(fmt.Errorf("it has version %d, and this release reads version %d", version, outsideVersion))
	case kind == voidKind:
		e.void = &Void{ID: text(), Reason: text(), Source: text(), Event: text(), Account: text(), Type: text(), From: instant(), To: instant()}
	case kind != eventsKind:
		r.Fail(fmt.Errorf("it is of the unknown kind %d", kind))
	default:
		for r.Len() > 0 && r.Err() == nil && len(e.events) < messageEvents {
			event := cloudevent.Event{Source: text(), ID: text(), Type: text(), Account: text(), Time: instant()}
			if !clamp(event.Time).Equal(event.Time) {
				r.Fail(fmt.Errorf("an event has the time %s", event.Time.UTC().Format(time.RFC3339)))
			}
			event.Fields = make([]events.Field, r.Count(2))
			for i := range event.Fields {
				event.Fields[i] = events.Field{Name: text(), Value: text()}
			}
			e.events = append(e.events, event)
		}
	}
	if err := r.Done(); err != nil {
		return entry{OutsideMessage: m, fault: fmt.Errorf("a message of the outside stream: %w", err)}
	}
	return e
}

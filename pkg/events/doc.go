// Package events carries usage from an edge to the log.
//
// A [Recorder] takes each [Event] on the request path, seals a [Batch] every few milliseconds, appends it to a spool on
// disk, and sends it to a [Sink] until that acknowledges it. Delivery is at least once: an event is identified for good
// by its batch's Boot and Seq and its index in the batch, and readers drop repeats by those.
//
// [ReadHeader], [Decoder] and [Decode] read batches. schemas/batch.md gives the formats.
package events

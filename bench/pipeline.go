package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmeter/weir/pkg/events"
)

// messagePerEvent is the peer of both ways in: each event published alone to JetStream, asynchronously, with no fsync
// and no database behind it.
func messagePerEvent(r *run) score {
	s := must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: filepath.Join(r.dir, "peer"), NoSigs: true}))
	s.Start()
	defer s.Shutdown()
	r.await("NATS listens", func() bool { return s.ReadyForConnections(time.Second) })
	nc := must(nats.Connect(s.ClientURL()))
	defer nc.Close()
	js := must(jetstream.New(nc))
	must(js.CreateStream(r.ctx, jetstream.StreamConfig{Name: "events"}))
	event := []byte(`{"account":"account-1234","key":"key_0123456789abcdef","route":"GET /v1/resource7/{id}","status":200,"cu":3}`)
	return contest(contender{"a JetStream message each", func() float64 {
		began, sent := time.Now(), 0
		for ; sent%1024 != 0 || time.Since(began) < *turn; sent++ {
			must(js.PublishAsync("events", event, jetstream.WithStallWait(time.Minute)))
		}
		<-js.PublishAsyncComplete()
		return float64(sent) / time.Since(began).Seconds()
	}})[0]
}

// pipeline records events as an edge does, and times them until a query counts the last. The edge holds back when the
// ledger is behind, so the figure is one that can be kept up.
func pipeline(r *run) {
	peer := messagePerEvent(r)
	w := r.weirUp()
	recorder := must(events.Open(events.Config{Dir: filepath.Join(r.dir, "spool"), Sink: w.bus}))
	reader := must(w.bus.LogReader(r.ctx))
	t, began := newTraffic(), time.Now()
	var recorded, admitted int64
	for time.Since(began) < *sustain {
		for range 50_000 {
			e := t.next(time.Now().UnixNano())
			recorder.Record(&e)
			if recorded++; e.Outcome == events.Admitted {
				admitted++
			}
		}
		ok(recorder.Flush(r.ctx))
		r.await("the ledger is near", func() bool { return must(reader.Lag(r.ctx)) < 200 })
	}
	ok(recorder.Close(r.ctx))
	r.awaitEmptyLog(w)
	elapsed := time.Since(began)
	if counted := w.total("requests"); counted != admitted {
		panic(fmt.Sprintf("the ledger counts %d of %d", counted, admitted))
	}
	report(fmt.Sprintf("Edge to queryable, for %v", *sustain), perSecond, score{"Weir", float64(recorded) / elapsed.Seconds()}, peer, 3)
}

// cloudEvents stores the ledger's worth of events through the API, and then times a tenth as many more until a query
// counts them. One in twenty of those repeats an earlier one.
func cloudEvents(r *run) {
	peer := messagePerEvent(r)
	w := r.weirUp()
	const perBatch, clients = 1000, 4
	send := func(from, to int, repeats bool) (fresh int64) {
		batches := make(chan string)
		done := make(chan any, clients)
		for range clients {
			go func() {
				var failure any
				for body := range batches {
					if status, answer := call("POST", "http://"+w.api+"/v1/events", "application/cloudevents-batch+json", body); status/100 != 2 {
						failure = fmt.Sprint(status, string(answer))
					}
				}
				done <- failure
			}()
		}
		for n := from; n < to; n += perBatch {
			var body strings.Builder
			now := time.Now().UTC().Format(time.RFC3339Nano)
			for i := n; i < n+perBatch; i++ {
				id := i
				if fresh++; repeats && i%20 == 0 {
					id, fresh = i*7919%(from/2), fresh-1
				}
				fmt.Fprintf(&body, `,{"specversion":"1.0","source":"bench","id":"%016x","type":"completion","subject":"account-%d","time":"%s",`+
					`"data":{"tokens":1,"model":"m%d"}}`, uint64(id)*0x9e3779b97f4a7c15, id%keyCount, now, id%4)
			}
			batches <- "[" + body.String()[1:] + "]"
		}
		close(batches)
		for range clients {
			if failure := <-done; failure != nil {
				panic(failure)
			}
		}
		return fresh
	}
	total := send(0, *stored, false)
	r.awaitOutside(w, total)
	began, more := time.Now(), *stored/10
	elapsed := r.awaitOutside(w, total+send(*stored, *stored+more, true)).Sub(began)
	report(fmt.Sprintf("CloudEvents, deduplicated against %d million", *stored/1e6), perSecond, score{"Weir", float64(more) / elapsed.Seconds()}, peer, 0.75)
}

// awaitOutside returns when the ledger had the outside events, as a query that began then confirms.
func (r *run) awaitOutside(w *weir, want int64) time.Time {
	ok(w.bus.AwaitOutside(r.ctx))
	at := time.Now()
	if counted := w.total("tokens"); counted != want {
		panic(fmt.Sprintf("the ledger counts %d of %d", counted, want))
	}
	return at
}

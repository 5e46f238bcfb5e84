package events_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weirmeter/weir/pkg/events"
)

type printer struct{}

func (printer) PublishBatch(_, _ uint64, data []byte) func(context.Context) error {
	var d events.Decoder
	err := d.Reset(data)
	for i, e := range d.Events() {
		fmt.Printf("boot %d, batch %d, event %d: %s used %d CU\n", d.Boot, d.Seq, i, e.Account, e.CU)
	}
	return func(context.Context) error { return err }
}

func ExampleRecorder() {
	dir, err := os.MkdirTemp("", "spool")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	r, err := events.Open(events.Config{Dir: dir, Boot: 7, Sink: printer{}})
	if err != nil {
		log.Fatal(err)
	}
	if !r.Full() {
		r.Record(&events.Event{Account: "acme", Status: 200, Billed: true, CU: 26})
	}
	if err := r.Close(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: boot 7, batch 1, event 0: acme used 26 CU
}

func ExampleReadHeader() {
	data, err := events.Batch{Boot: 7, Seq: 1, Events: make([]events.Event, 3), Charges: []byte("opaque")}.Encode()
	if err != nil {
		log.Fatal(err)
	}
	h, err := events.ReadHeader(data)
	fmt.Println(h.Boot, h.Seq, h.Count, string(h.Charges), err)
	// Output: 7 1 3 opaque <nil>
}

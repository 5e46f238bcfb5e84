package sim

import (
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/meter"
)

const snapshotEvery = 7 * time.Second

// stored is what survives a reconciler.
type stored struct {
	epoch   uint64
	journal [][]byte   // a snapshot, then the changes since
	stalled meter.Time // until when
}

// A reconciler is one run of a meter.Reconciler. It does nothing else while it writes to the journal.
type reconciler struct {
	*meter.Reconciler
	w       *World
	skew    time.Duration
	reports [][]byte
	charges []meter.Charge
	busy    bool
}

// StartReconciler starts a reconciler from the journal and the log.
func (w *World) StartReconciler() {
	r := &reconciler{Reconciler: meter.NewReconciler(), w: w, skew: w.upTo(w.Skew)}
	for _, data := range w.stored.journal {
		r.Restore(r.now(), &must(w.codec.ReadEntry(data)).State)
	}
	w.read = 0
	r.readLog()
	w.stored.epoch++
	r.Start(r.now(), w.stored.epoch)
	w.reconciler = r
	whileActive := func(d time.Duration, f func()) {
		w.every(d, func() bool {
			if w.reconciler == r {
				f()
			}
			return w.reconciler == r
		})
	}
	whileActive(w.Tick, r.step)
	whileActive(time.Second, func() { r.Sweep(r.now()) })
	whileActive(snapshotEvery, r.snapshot)
}

// KillReconciler stops the reconciler at once.
func (w *World) KillReconciler() { w.reconciler = nil }

// StallJournal holds up the journal's writes for d, as an election in NATS does.
func (w *World) StallJournal(d time.Duration) { w.stored.stalled = w.now.Add(d) }

// Reconciler returns the state machine of the active reconciler.
func (w *World) Reconciler() *meter.Reconciler { return w.reconciler.Reconciler }

func (r *reconciler) now() meter.Time { return r.w.now.Add(r.skew) }

func (w *World) appendLog(b batch) {
	w.log = append(w.log, b)
	if r := w.reconciler; r != nil {
		w.After(w.upTo(w.Delay), r.step)
	}
}

func (r *reconciler) readLog() {
	for w := r.w; w.read < len(w.log); w.read++ {
		b := w.log[w.read]
		r.charges = must(w.codec.ReadCharges(b.charges, r.charges))
		r.Charge(r.now(), b.edge, b.seq, r.charges)
	}
}

func (r *reconciler) report(data []byte) {
	r.reports = append(r.reports, data)
	r.step()
}

func (r *reconciler) step() {
	w := r.w
	if r.busy || w.reconciler != r {
		return
	}
	r.readLog()
	for _, data := range r.reports {
		r.Report(r.now(), must(w.codec.ReadReport(data)))
	}
	r.reports = r.reports[:0]
	journal, updates := r.Flush(r.now())
	encoded := make([][]byte, len(updates))
	for i := range updates {
		if encoded[i] = w.codec.AppendUpdate(nil, &updates[i]); len(updates[i].Budgets) > 0 {
			w.BudgetBytes += int64(len(encoded[i]))
		}
	}
	send := func() {
		for i := range updates {
			w.sendUpdate(updates[i].Edge, encoded[i])
		}
	}
	if len(journal) == 0 {
		send()
		return
	}
	var entries [][]byte
	for _, state := range journal {
		entries = append(entries, w.codec.AppendEntry(nil, &bus.Entry{State: state}))
	}
	r.busy = true
	w.After(max(fsync, w.stored.stalled.Sub(w.now)), func() {
		// A write that a crash interrupts may or may not be stored, but never after the next reconciler's claim.
		if w.reconciler == r || w.reconciler == nil && w.rng.IntN(2) == 0 {
			w.stored.journal = append(w.stored.journal, entries...)
		}
		if r.busy = false; w.reconciler == r {
			send()
			r.step()
		}
	})
}

// snapshot replaces the journal, and trims the log behind it.
func (r *reconciler) snapshot() {
	w := r.w
	if r.step(); r.busy {
		return
	}
	w.stored.journal = nil
	for part := range r.Snapshot() {
		w.stored.journal = append(w.stored.journal, w.codec.AppendEntry(nil, &bus.Entry{State: *part}))
	}
	w.log, w.read = w.log[w.read:], 0
}

package bus_test

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/meter"
)

// worstCharges differ in every field, and each has a limit of its own.
func worstCharges() []meter.Charge {
	rng := rand.New(rand.NewPCG(1, 1))
	amount := func() int64 { return rng.Int64N(meter.MaxAmount) }
	instant := func() meter.Time { return meter.Time(rng.Int64()) }
	charges := make([]meter.Charge, meter.MaxCharges)
	for i := range charges {
		l := meter.Limit{
			Kind: meter.Kind(i % 7), Max: amount(), Burst: amount(), Dearest: amount(), Per: time.Hour + time.Duration(amount()),
			Lockout: time.Duration(amount()), Deferred: i&1 > 0, Afterwards: i&2 > 0, Strict: i&4 > 0, Shadow: i&8 > 0,
		}
		charges[i] = meter.Charge{
			Counter: meter.CounterID(rng.Uint64()), Limit: &l, At: instant(), Amount: -amount(), Expiry: instant(),
			Open: amount(), Leased: amount(), Term: instant(), Whole: i&1 > 0,
		}
	}
	return charges
}

func TestChargesSurviveTheWireAndFitABatch(t *testing.T) {
	var codec bus.Codec
	want := worstCharges()
	data := codec.AppendCharges(nil, want)
	got, err := codec.ReadCharges(data, nil)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("the charges changed; error %v", err)
	}
	if len(data) > 256<<10 {
		t.Errorf("they take %d bytes", len(data))
	}
}

// Whatever decodes must also be safe for the state machines.
func FuzzFleetMessages(f *testing.F) {
	var codec bus.Codec
	limit := &meter.Limit{Max: 5, Per: time.Second, Strict: true}
	use := meter.Use{At: 10, Level: 5, Debt: 7, Grain: 1, Slots: []meter.Slot{{Expiry: 20, Amount: 2}, {Expiry: 30, Amount: 3}}}
	f.Add(codec.AppendCharges(nil, worstCharges()[:7]))
	f.Add(codec.AppendReport(nil, &meter.Report{Edge: 1, Seq: 1, Clear: true, Asks: []meter.Ask{{Counter: 1, Limit: limit, Term: 2e9, Need: 1, Want: 2}}}))
	f.Add(codec.AppendUpdate(nil, &meter.Update{Epoch: 1, Seq: 1, Budgets: []meter.Budget{{Counter: 1, Limit: limit, Use: use, Grants: []meter.Grant{{Term: 2e9}}}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		const now = 1e9
		var codec bus.Codec
		r := meter.NewReconciler()
		if charges, err := codec.ReadCharges(data, nil); err == nil {
			again, err := codec.ReadCharges(codec.AppendCharges(nil, charges), nil)
			if err != nil || len(again) != len(charges) {
				t.Fatalf("%d charges became %d; error %v", len(charges), len(again), err)
			}
			r.Charge(now, 1, 1, charges)
		}
		if report, err := codec.ReadReport(data); err == nil {
			r.Report(now, report)
		}
		r.Flush(now)
		r.Sweep(100 * now)
		if update, err := codec.ReadUpdate(data); err == nil {
			e := meter.NewEdge(meter.EdgeConfig{ID: 1})
			e.Apply(now, update)
			e.Poll(now)
			e.Sweep(100 * now)
		}
	})
}

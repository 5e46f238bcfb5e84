package meter

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"
)

func TestIndexAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var x index[int]
	model := map[CounterID]*int{}
	for step := range 50_000 {
		id := CounterID(rng.Uint64N(3000) << (step % 2 * 40)) // 0, and ids that are not well mixed
		if got := x.get(id); got != model[id] {
			t.Fatalf("step %d: id %d has %p, want %p", step, id, got, model[id])
		}
		if model[id] == nil {
			model[id] = new(step)
			x.add(id, model[id])
		}
		if rng.IntN(1000) == 0 {
			every := 1 + rng.IntN(4)
			ended := func(_ CounterID, c *int) bool { return *c%every == 0 }
			maps.DeleteFunc(model, ended)
			x.sweep(Time(step)*Time(time.Minute), ended)
			if x.len != len(model) || !maps.Equal(maps.Collect(x.all), model) || len(x.places) > 3*x.len {
				t.Fatalf("step %d: %d counters in %d places, want %d", step, x.len, len(x.places), len(model))
			}
		}
	}
}

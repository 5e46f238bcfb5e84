package meter_test

import (
	"fmt"
	"time"

	"github.com/weirmeter/weir/pkg/meter"
)

func ExampleEdge_Admit() {
	edge := meter.NewEdge(meter.EdgeConfig{Alone: true})
	limit := &meter.Limit{Kind: meter.Sliding, Max: 2, Per: time.Minute}
	now := meter.TimeOf(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	for range 3 {
		claims := []meter.Claim{{Limit: limit, Counter: 7, Cost: 1}}
		admitted := edge.Admit(now, claims).Verdict == meter.Admitted
		fmt.Println(admitted, claims[0].Remaining, claims[0].Reset.Sub(now))
		now = now.Add(10 * time.Second)
	}
	// Output:
	// true 1 1m0s
	// true 0 50s
	// false 0 40s
}

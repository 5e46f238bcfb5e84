package decide_test

import (
	"fmt"
	"testing"

	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestAnEdgeAloneRefusesCreditsAndSpendLimits(t *testing.T) {
	d, err := decide.New(decide.Config{Edge: meter.NewEdge(meter.EdgeConfig{Alone: true}), CacheSize: 10})
	expect.NoError(t, err)
	for plan, want := range map[string]string{
		"{prepaid: cu}": "credits need NATS",
		"{price: {currency: USD}, limits: [{name: cap, spend: 5}]}": "a spend limit needs NATS",
	} {
		p, err := policy.Parse("policy", []byte("plans: {p: "+plan+"}"))
		expect.NoError(t, err)
		expect.Contains(t, plan, fmt.Sprint(d.SetPolicy(p)), want)
	}
}

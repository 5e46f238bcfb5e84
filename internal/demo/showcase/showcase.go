// Package showcase is what `weir demo` runs: a made-up API with its customers, their past traffic and their live traffic.
package showcase

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"time"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/demo"
)

// Policy is the made-up API's. Its rate limits have fixed windows, which is all that the history counts by.
//
//go:embed policy.yaml
var Policy []byte

// A customer is one account and how it behaves.
type customer struct {
	id, plan, zone string
	// daily is its requests on a weekday, today.
	daily float64
	// bursts is how many times a day it sends burst requests in one minute.
	bursts float64
	burst  int
	// age is how many days ago its billing period began. The one before that lies within the history.
	age int
	// fullness, if set, is about the share of its monthly quota that it has used.
	fullness float64

	location *time.Location
	keys     []accounts.IssuedKey
}

var customers = []customer{
	{id: "acme", plan: "growth", zone: "America/New_York", daily: 5200, bursts: 2, burst: 150, age: 25, fullness: 0.86},
	{id: "globex", plan: "growth", zone: "Europe/Berlin", daily: 3900, bursts: 1.5, burst: 130, age: 18},
	{id: "initech", plan: "growth", zone: "America/Chicago", daily: 2700, bursts: 1, burst: 90, age: 9},
	{id: "widget-works", plan: "starter", zone: "Europe/London", daily: 1700, bursts: 2, burst: 60, age: 26, fullness: 0.96},
	{id: "example-labs", plan: "starter", zone: "Asia/Tokyo", daily: 1400, bursts: 2, burst: 55, age: 21},
	{id: "gizmo-cloud", plan: "starter", zone: "Asia/Kolkata", daily: 1000, bursts: 1, burst: 45, age: 24, fullness: 1.02},
	{id: "sample-shop", plan: "starter", zone: "America/Los_Angeles", daily: 700, bursts: 0.5, burst: 45, age: 12},
	{id: "sprocket-co", plan: "starter", zone: "Australia/Sydney", daily: 500, age: 22, fullness: 0.82},
	{id: "hobby-bot", plan: "free", zone: "Europe/Paris", daily: 560, bursts: 3, burst: 25, age: 15},
	{id: "weekend-app", plan: "free", zone: "UTC", daily: 150, bursts: 1, burst: 20, age: 6},
}

// A Showcase has its accounts and keys.
type Showcase struct {
	registry  *accounts.Registry
	customers []*customer
	scale     float64
	opened    time.Time
}

// Open registers the customers, in a registry that has [Policy]. Their traffic is multiplied by scale.
func Open(ctx context.Context, r *accounts.Registry, scale float64) (*Showcase, error) {
	s := &Showcase{registry: r, scale: scale, opened: time.Now()}
	for _, c := range customers {
		if err := s.register(ctx, &c); err != nil {
			return nil, fmt.Errorf("register %s: %w", c.id, err)
		}
		s.customers = append(s.customers, &c)
	}
	return s, nil
}

func (s *Showcase) register(ctx context.Context, c *customer) (err error) {
	if c.location, err = accounts.LoadZone(c.zone); err != nil {
		return err
	}
	year, month, day := s.opened.In(c.location).Date()
	anchor := time.Date(year, month, day-c.age, 0, 0, 0, 0, c.location)
	patch := accounts.Patch{ID: c.id, Plan: c.plan, Timezone: c.zone, Anchor: anchor.Format(time.DateOnly)}
	if c.fullness > 0 { // An override is what brings it near its quota, on whatever day the demo starts.
		patch.Overrides = map[string]*int64{"monthly": new(int64(s.expectedCU(c, anchor)/c.fullness/1000+0.5) * 1000)}
	}
	if _, _, err := s.registry.PutAccount(ctx, patch); err != nil {
		return err
	}
	for range 2 {
		key, _, err := s.registry.CreateKey(ctx, accounts.NewKey{Account: c.id})
		if err != nil {
			return err
		}
		c.keys = append(c.keys, key)
	}
	return nil
}

// Welcome tells the user how to reach the dashboard and the scratch folder.
func Welcome(w io.Writer, url, token, folder string) {
	fmt.Fprintf(w, `
Weir is running on made-up traffic. Open the dashboard:

  %s

Log in with this token:

  %s

The commands work too:

  %s
  %s

Ctrl-C stops the demo and deletes that folder.

`, url, token, demo.Command("quota", "--data", folder), demo.Command("link", "acme", "--data", folder))
}

// Package billingtest keeps books on a real ledger and bus, with a clock and a history that the test sets. The test's
// package needs chdbtest.Main.
package billingtest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/policy"
)

// At reads a date or an RFC 3339 time.
func At(text string) time.Time {
	if len(text) == len(time.DateOnly) {
		text += "T00:00:00Z"
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

// Policy parses a policy that is in force since a time.
func Policy(t testing.TB, since, source string) billing.DatedPolicy {
	t.Helper()
	p, err := policy.Parse("policy", []byte(source))
	expect.NoError(t, err)
	return billing.DatedPolicy{Since: At(since), Policy: p}
}

// Request is a billed request.
func Request(account, plan string, at time.Time, cu int64) events.Event {
	return events.Event{Time: at.UnixNano(), Account: account, Plan: plan, Status: 200, Billed: true, CU: cu}
}

// A Shop is the books of one test. Change it only while nothing else is using it.
type Shop struct {
	*billing.Closer
	Policies []billing.DatedPolicy
	DSN      string
	// StopWriter leaves later events in the log.
	StopWriter func()

	t        testing.TB
	now      atomic.Int64
	accounts map[string]*accounts.Account
	batches  uint64
}

// Open starts the books with a policy that has been in force since 2020.
func Open(t testing.TB, source string) *Shop {
	t.Helper()
	s := &Shop{t: t, DSN: chdbtest.DSN(t), accounts: map[string]*accounts.Account{}, Policies: []billing.DatedPolicy{Policy(t, "2020-01-01", source)}}
	l, err := ledger.Open(t.Context(), s.DSN, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	expect.NoError(t, l.Migrate(t.Context()))
	s.Closer = &billing.Closer{Bus: natstest.Start(t).Bus, Log: zerolog.Nop(), Books: &billing.Books{
		Ledger: l, Now: func() time.Time { return time.Unix(0, s.now.Load()) },
		Terms: func(context.Context) (*billing.Terms, error) {
			return &billing.Terms{
				Policies: s.Policies, Account: func(id string) *accounts.Account { return s.accounts[id] },
				Accounts: func() []*accounts.Account { return slices.Collect(maps.Values(s.accounts)) },
			}, nil
		},
	}}
	ctx, cancel := context.WithCancel(context.Background())
	var writing sync.WaitGroup
	writing.Go(func() { _ = ledger.NewWriter(l, s.Bus).Run(ctx) })
	s.StopWriter = func() { cancel(); writing.Wait() }
	t.Cleanup(s.StopWriter)
	return s
}

// SetNow sets the clock.
func (s *Shop) SetNow(t time.Time) { s.now.Store(t.UnixNano()) }

// Register adds a version to an account's history.
func (s *Shop) Register(id string, since time.Time, terms accounts.Terms) {
	if terms.Timezone == "" {
		terms.Timezone = "UTC"
	}
	if s.accounts[id] == nil {
		s.accounts[id] = &accounts.Account{ID: id}
	}
	s.accounts[id].History = append(s.accounts[id].History, accounts.Version{Since: since, Terms: terms})
}

// TopUp adds credits to a registered account.
func (s *Shop) TopUp(id string, up accounts.TopUp) {
	s.accounts[id].TopUps = append(s.accounts[id].TopUps, up)
}

// Registry opens a real registry that holds the first policy. The books do not follow it.
func (s *Shop) Registry() *accounts.Registry {
	s.t.Helper()
	registry, err := accounts.OpenRegistry(s.t.Context(), s.Bus, zerolog.Nop())
	expect.NoError(s.t, err)
	s.t.Cleanup(registry.Close)
	_, _, err = registry.SetPolicy(s.t.Context(), s.Policies[0].Policy)
	expect.NoError(s.t, err)
	return registry
}

// Crowd registers n accounts on the plan p, and records requests of each that are spread over this month so far.
func (s *Shop) Crowd(n, requests int) *accounts.Mirror {
	s.t.Helper()
	registry, patches := s.Registry(), make([]accounts.Patch, n)
	for i := range patches {
		patches[i].ID = fmt.Sprint("account-", i)
	}
	_, err := registry.ImportAccounts(s.t.Context(), patches)
	expect.NoError(s.t, err)
	now := time.Now().UTC()
	start, all := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC), make([]events.Event, n)
	step := now.Sub(start) / time.Duration(n*requests)
	for round := range requests {
		for i := range all {
			all[i] = Request(patches[i].ID, "p", start.Add(step*time.Duration(round*n+i)), 1)
			all[i].Reserved = 1
		}
		s.Publish(all...)
	}
	s.Record()
	return registry.Mirror
}

// Report puts in the ledger an outside event at each time, with its value in the field n.
func (s *Shop) Report(account, eventType string, values map[string]string) {
	s.t.Helper()
	var batch []cloudevent.Event
	for when, n := range values {
		batch = append(batch, cloudevent.Event{
			Source: account, ID: when, Type: eventType, Account: account, Time: At(when), Fields: []events.Field{{Name: "n", Value: n}},
		})
	}
	registry := s.Registry()
	ctx, stop := context.WithCancel(s.t.Context())
	var intake sync.WaitGroup
	defer intake.Wait()
	defer stop()
	intake.Go(func() { ledger.NewIntake(s.Ledger, s.Bus, registry.Mirror).Run(ctx) })
	expect.NoError(s.t, ledger.PublishEvents(ctx, s.Bus, batch))
	expect.NoError(s.t, s.Bus.AwaitOutside(ctx))
}

// Publish puts events in the log.
func (s *Shop) Publish(all ...events.Event) {
	s.t.Helper()
	for some := range slices.Chunk(all, 5000) {
		s.batches++
		data, err := events.Batch{Boot: 1, Seq: s.batches, Events: some}.Encode()
		expect.NoError(s.t, err)
		expect.NoError(s.t, s.Bus.PublishBatch(1, s.batches, data)(s.t.Context()))
	}
}

// Record puts events in the ledger.
func (s *Shop) Record(all ...events.Event) {
	s.t.Helper()
	s.Publish(all...)
	expect.NoError(s.t, s.Bus.AwaitLog(s.t.Context()))
}

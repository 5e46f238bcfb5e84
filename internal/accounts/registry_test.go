package accounts_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

// plans returns a policy whose plans each have the limit "daily", with the route limit "search".
func plans(t testing.TB, names ...string) *policy.Policy {
	text := "routes: [{match: /search, limits: [{name: search, requests: 1, per: 1s}]}]\nplans:\n"
	for _, name := range names {
		text += "  " + name + ": {limits: [{name: daily, requests: 50, per: day}]}\n"
	}
	p, err := policy.Parse("policy.yaml", []byte(text))
	expect.NoError(t, err)
	return p
}

func refused(t *testing.T, err, kind error, cause string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want %v with %q", err, kind, cause)
	}
}

func open(t testing.TB, b *bus.Bus) *accounts.Registry {
	r, err := accounts.OpenRegistry(t.Context(), b, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(r.Close)
	return r
}

// seeded returns a registry with the plans free and pro, and the account acme on free.
func seeded(t testing.TB, b *bus.Bus) *accounts.Registry {
	r := open(t, b)
	_, _, err := r.SetPolicy(t.Context(), plans(t, "free", "pro"))
	expect.NoError(t, err)
	put(t, r, accounts.Patch{ID: "acme", Plan: "free"})
	return r
}

func put(t testing.TB, r *accounts.Registry, p accounts.Patch) *accounts.Account {
	t.Helper()
	a, _, err := r.PutAccount(t.Context(), p)
	expect.NoError(t, err)
	return a
}

func issue(t testing.TB, r *accounts.Registry, account, secret string) accounts.IssuedKey {
	t.Helper()
	k, _, err := r.CreateKey(t.Context(), accounts.NewKey{Account: account, Secret: secret})
	expect.NoError(t, err)
	return k
}

func TestPolicyVersions(t *testing.T) {
	r := seeded(t, natstest.Start(t).Bus)
	if v, changed, err := r.SetPolicy(t.Context(), plans(t, "free", "pro")); err != nil || changed || v.Version != 1 {
		t.Fatalf("the same text: version %d, changed %v, %v", v.Version, changed, err)
	}
	_, _, err := r.SetPolicy(t.Context(), plans(t, "pro"))
	refused(t, err, accounts.ErrConflict, `drops plan "free", which account "acme"`)
	if r.Policy().Plans["free"] == nil {
		t.Fatal("the old policy did not stay")
	}
	if v, changed, err := r.SetPolicy(t.Context(), plans(t, "free")); err != nil || !changed || v.Version != 2 {
		t.Fatalf("dropping an unused plan: version %d, changed %v, %v", v.Version, changed, err)
	}
	all, err := r.GetPolicies(t.Context())
	if expect.NoError(t, err); len(all) != 2 || !all[0].Since.Before(all[1].Since) || !bytes.Contains(all[0].Source, []byte("pro")) {
		t.Fatalf("history: %+v", all)
	}
}

func TestPatchesKeepWhatTheyOmit(t *testing.T) {
	r := seeded(t, natstest.Start(t).Bus)
	if a := r.Account("acme"); a.Timezone != "UTC" || a.Calendar != nil {
		t.Fatalf("a new account: %+v", a)
	}
	put(t, r, accounts.Patch{ID: "acme", Overrides: map[string]*int64{"DAILY": new(int64(7)), "search": new(int64(0))}})
	put(t, r, accounts.Patch{ID: "acme", Timezone: "Asia/Seoul"})
	put(t, r, accounts.Patch{ID: "acme", Timezone: "Asia/Seoul"})
	a := put(t, r, accounts.Patch{ID: "acme", Plan: "pro", Overrides: map[string]*int64{"search": nil}})
	if got := fmt.Sprint(a.Terms, len(a.History), a.History[1].Terms); got != "{pro Asia/Seoul  map[daily:7]} 4 {free UTC  map[daily:7 search:0]}" {
		t.Fatal(got)
	}
	today := a.Calendar.Period(meter.Day, meter.TimeOf(a.History[2].Since))
	if next := a.Calendar.Period(meter.Day, today.End); today.End.Std().Hour() != 0 || next.End.Std().Hour() != 15 {
		t.Fatalf("the new zone must start with the next day: %v, then %v", today.End.Std(), next.End.Std())
	}

	for cause, p := range map[string]accounts.Patch{
		`no plan "gold": the policy has free, pro`: {ID: "acme", Plan: "gold"},
		"needs a plan":      {ID: "new"},
		`no limit "dayly"`:  {ID: "acme", Overrides: map[string]*int64{"dayly": nil}},
		"must be from 0":    {ID: "acme", Overrides: map[string]*int64{"daily": new(int64(-1))}},
		`"Local" is not`:    {ID: "acme", Timezone: "Local"},
		`"localtime" is`:    {ID: "acme", Timezone: "localtime"},
		"is not a date":     {ID: "acme", Anchor: "2026-02-30"},
		"control character": {ID: "a\r\nb", Plan: "free"},
		"with a space":      {ID: "a ", Plan: "free"},
		"longer than":       {ID: strings.Repeat("a", accounts.MaxIDLength+1), Plan: "free"},
		"composed":          {ID: "e\u0301", Plan: "free"},
	} {
		_, _, err := r.PutAccount(t.Context(), p)
		refused(t, err, accounts.ErrInvalid, cause)
	}
	if r.Account("acme") != a {
		t.Fatal("a refused patch changed the account")
	}
}

func TestKeyLifecycle(t *testing.T) {
	s := natstest.Start(t)
	r, ctx := seeded(t, s.Bus), t.Context()
	put(t, r, accounts.Patch{ID: "*.> ü/1", Plan: "pro"})
	first := issue(t, r, "acme", "first-secret")
	if again, created, err := r.CreateKey(ctx, accounts.NewKey{Account: "acme", Secret: "first-secret"}); err != nil || created || again != first {
		t.Fatalf("the same secret again: %+v, created %v, %v", again, created, err)
	}
	_, _, err := r.CreateKey(ctx, accounts.NewKey{Account: "*.> ü/1", Secret: "first-secret"})
	refused(t, err, accounts.ErrConflict, `of account "acme"`)

	second, err := r.RotateKey(ctx, first.ID, "second-secret", time.Hour)
	if expect.NoError(t, err); second.ID == first.ID || second.Subject != first.Subject {
		t.Fatalf("rotated %+v into %+v", first, second)
	}
	if again, err := r.RotateKey(ctx, first.ID, "second-secret", time.Hour); err != nil || again != second {
		t.Fatalf("the same rotation again: %+v, %v", again, err)
	}
	_, err = r.RotateKey(ctx, first.ID, "", 0)
	refused(t, err, accounts.ErrConflict, "already revoked or rotated")
	_, _, err = r.Lookup("first-secret", time.Now())
	expect.NoError(t, err)
	_, _, err = r.Lookup("first-secret", second.Created.Add(time.Hour))
	refused(t, err, accounts.ErrKeyRevoked, "")

	expect.NoError(t, r.RevokeKey(ctx, second.ID))
	expect.NoError(t, r.RevokeKey(ctx, second.ID))
	_, _, err = r.Lookup("second-secret", time.Now().Add(-time.Hour)) // an edge whose clock is behind
	refused(t, err, accounts.ErrKeyRevoked, "")
	_, _, err = r.CreateKey(ctx, accounts.NewKey{Account: "acme", Secret: "second-secret"})
	refused(t, err, accounts.ErrConflict, "cannot be used again")
	if err := r.RevokeKey(ctx, "second-secret"); !errors.Is(err, accounts.ErrNotFound) || strings.Contains(err.Error(), "second-secret") {
		t.Fatalf("a secret given as an id: %v", err)
	}

	kv, err := s.Bus.Registry(ctx)
	expect.NoError(t, err)
	names, err := kv.Keys(ctx)
	expect.NoError(t, err)
	for _, name := range names {
		entry, err := kv.Get(ctx, name)
		if expect.NoError(t, err); bytes.Contains(entry.Value(), []byte("-secret")) {
			t.Fatalf("%s holds a secret", name)
		}
	}
}

func TestWritersInSeveralProcessesLoseNothing(t *testing.T) {
	s := natstest.Start(t)
	a, b := seeded(t, s.Bus), open(t, s.Connect())
	if !bytes.Equal(a.Secret(), b.Secret()) || len(a.Secret()) != 32 {
		t.Fatal("the registries have different secrets")
	}
	var writing sync.WaitGroup
	for name, r := range map[string]*accounts.Registry{"daily": a, "search": b} {
		writing.Go(func() {
			for n := range int64(20) {
				if _, _, err := r.PutAccount(t.Context(), accounts.Patch{ID: "acme", Overrides: map[string]*int64{name: &n}}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writing.Wait()
	got, err := a.GetAccount(t.Context(), "acme")
	if expect.NoError(t, err); fmt.Sprint(got.Overrides, len(got.History)) != "map[daily:19 search:19] 41" {
		t.Fatal(got.Overrides, len(got.History))
	}

	for i := range 10 {
		_, _, err := a.SetPolicy(t.Context(), plans(t, "free", "pro"))
		expect.NoError(t, err)
		put(t, a, accounts.Patch{ID: "acme", Plan: "free"})
		var dropped, moved error
		without := plans(t, "free")
		writing.Go(func() { _, _, dropped = a.SetPolicy(t.Context(), without) })
		writing.Go(func() { _, _, moved = b.PutAccount(t.Context(), accounts.Patch{ID: "acme", Plan: "pro"}) })
		if writing.Wait(); (dropped == nil) == (moved == nil) {
			t.Fatalf("round %d: exactly one of dropping a plan (%v) and moving to it (%v) must win", i, dropped, moved)
		}
	}
}

func manyKeys(n int, account string) []accounts.NewKey {
	keys := make([]accounts.NewKey, n)
	for i := range keys {
		keys[i] = accounts.NewKey{Account: account, Secret: fmt.Sprint(account, "-secret-", i)}
	}
	return keys
}

func TestImportIsCheckedWholeAndRepeatable(t *testing.T) {
	r, ctx := seeded(t, natstest.Start(t).Bus), t.Context()
	if n, err := r.ImportAccounts(ctx, []accounts.Patch{{ID: "acme", Plan: "free"}, {ID: "b", Plan: "pro"}, {ID: "b", Plan: "pro"}}); err != nil || n != (accounts.Imported{Changed: 1, Unchanged: 2}) {
		t.Fatal(n, err)
	}
	keys := manyKeys(11_000, "acme") // more than one change holds
	_, err := r.ImportKeys(ctx, append(slices.Clone(keys), accounts.NewKey{Account: "b", Secret: keys[0].Secret}))
	refused(t, err, accounts.ErrConflict, "row 11001: the secret is on an earlier row")
	_, _, err = r.Lookup(keys[0].Secret, time.Now())
	refused(t, err, accounts.ErrKeyUnknown, "")

	issue(t, r, "b", "")
	for _, want := range []accounts.Imported{{Changed: len(keys)}, {Unchanged: len(keys)}} {
		if got, err := r.ImportKeys(ctx, keys); err != nil || got != want {
			t.Fatal(got, err)
		}
	}
	var ids []string
	for after, more := "", true; more; after = ids[len(ids)-1] {
		var page []accounts.Key
		page, more, err = r.ListKeys(ctx, "acme", after, 2200)
		expect.NoError(t, err)
		for _, k := range page {
			ids = append(ids, k.ID)
		}
	}
	if len(ids) != len(keys) || !slices.IsSorted(ids) || len(slices.Compact(ids)) != len(keys) {
		t.Fatalf("the pages hold %d keys, or are out of order", len(ids))
	}
}

func TestTheDemoGivesWayToARealPolicy(t *testing.T) {
	r, ctx := open(t, natstest.Start(t).Bus), t.Context()
	start := func() string {
		secret, err := r.StartDemo(ctx, plans(t, accounts.Demo))
		expect.NoError(t, err)
		return secret
	}
	first, second := start(), start()
	_, _, err := r.Lookup(first, time.Now())
	refused(t, err, accounts.ErrKeyRevoked, "")
	key, _, err := r.Lookup(second, time.Now())
	expect.NoError(t, err)
	rotated, err := r.RotateKey(ctx, key.ID, "", 0)
	expect.NoError(t, err)

	_, _, err = r.SetPolicy(ctx, plans(t, "real"))
	expect.NoError(t, err)
	_, _, err = r.Lookup(rotated.Secret, time.Now())
	refused(t, err, accounts.ErrKeyRevoked, "")
	if start() != "" || r.Policy().Plans["real"] == nil {
		t.Fatal("the demo replaced a real policy")
	}
}

func BenchmarkImport100kKeys(b *testing.B) {
	r := seeded(b, natstest.Start(b).Bus)
	for i := 0; b.Loop(); i++ {
		account := put(b, r, accounts.Patch{ID: fmt.Sprint("account-", i), Plan: "free"})
		_, err := r.ImportKeys(b.Context(), manyKeys(100_000, account.ID))
		expect.NoError(b, err)
	}
}

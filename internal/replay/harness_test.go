package replay_test

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cloudevent"
	"github.com/weirmeter/weir/internal/decide"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/internal/natsd/natstest"
	"github.com/weirmeter/weir/internal/replay"
	"github.com/weirmeter/weir/pkg/events"
	"github.com/weirmeter/weir/pkg/meter"
	"github.com/weirmeter/weir/pkg/policy"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

// A world is a registry and a ledger, whose traffic comes from one edge on fake time.
type world struct {
	t        *testing.T
	bus      *bus.Bus
	registry *accounts.Registry
	ledger   *ledger.Ledger
}

// midnight is the next one in UTC. Traffic is recorded around it, so that it follows the policy and the accounts.
var midnight = time.Now().UTC().Add(time.Hour).Truncate(24 * time.Hour).Add(24 * time.Hour)

func parse(t *testing.T, src string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("policy", []byte(src))
	expect.NoError(t, err)
	return p
}

func newWorld(t *testing.T, p *policy.Policy) *world {
	w := &world{t: t, bus: natstest.Start(t).Bus}
	var err error
	w.registry, err = accounts.OpenRegistry(t.Context(), w.bus, zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(w.registry.Close)
	_, _, err = w.registry.SetPolicy(t.Context(), p)
	expect.NoError(t, err)
	w.ledger, err = ledger.Open(t.Context(), chdbtest.DSN(t), zerolog.Nop())
	expect.NoError(t, err)
	t.Cleanup(func() { _ = w.ledger.Close() })
	expect.NoError(t, w.ledger.Migrate(t.Context()))
	return w
}

// account registers an account with keys whose secrets are given.
func (w *world) account(p accounts.Patch, secrets ...string) {
	_, _, err := w.registry.PutAccount(w.t.Context(), p)
	expect.NoError(w.t, err)
	for _, secret := range secrets {
		_, _, err := w.registry.CreateKey(w.t.Context(), accounts.NewKey{Account: p.ID, Secret: secret})
		expect.NoError(w.t, err)
	}
}

// A call is one request, and how its handler answers.
type call struct {
	after                            time.Duration // since the call before it
	line, body, secret, peer, person string
	takes                            time.Duration
	status                           int
	cost                             string
	// late is set on an upgraded connection, a second after it was recorded.
	late string
}

type batches [][]byte

func (b *batches) PublishBatch(_, _ uint64, batch []byte) func(context.Context) error {
	*b = append(*b, slices.Clone(batch))
	return func(context.Context) error { return nil }
}

// record sends the calls through an edge from start on, and waits for the ledger to have them.
func (w *world) record(start time.Time, calls []call) {
	var sealed batches
	synctest.Test(w.t, func(t *testing.T) {
		time.Sleep(time.Until(start))
		recorder, err := events.Open(events.Config{Dir: t.TempDir(), Sink: &sealed})
		expect.NoError(t, err)
		d, err := decide.New(decide.Config{
			Clock: meter.NewClock(time.Now), Edge: meter.NewEdge(meter.EdgeConfig{Alone: true}),
			Mirror: w.registry.Mirror, Recorder: recorder, CacheSize: 100,
		})
		expect.NoError(t, err)
		var handlers sync.WaitGroup
		for _, c := range calls {
			time.Sleep(c.after)
			synctest.Wait()
			if finish := c.send(d); finish != nil {
				handlers.Go(finish)
			}
		}
		handlers.Wait()
		d.Close(time.Second)
		expect.NoError(t, recorder.Close(t.Context()))
	})
	w.store(sealed)
}

func (c call) send(d *decide.Decider) (finish func()) {
	method, path, _ := strings.Cut(c.line, " ")
	check := d.Begin()
	check.Request = decide.Request{Method: method, URL: &url.URL{Path: path}, Peer: "127.0.0.1", Header: http.Header{
		"X-Forwarded-For": {c.peer}, "X-Person-Id": {c.person},
	}}
	p := check.Route()
	if p == nil && check.Match.Exempt {
		check.Release()
		return nil
	}
	if p == nil {
		p = check.IdentifyKey(context.Background(), c.secret)
	}
	if p == nil {
		p = check.Price([]byte(c.body), decide.Pricing{})
	}
	admitted := false
	if p == nil {
		admitted, p = check.Admit()
	}
	if p != nil {
		check.Reject(p)
	}
	if !admitted {
		check.Release()
		return nil
	}
	response := new(decide.Response)
	check.Open(response)
	return func() {
		time.Sleep(c.takes)
		if response.SetStatus(cmp.Or(c.status, http.StatusOK)); c.cost != "" {
			response.AddCost([]string{c.cost})
		}
		if c.late == "" {
			check.Finish()
			return
		}
		tail := check.FinishEarly()
		time.Sleep(time.Second)
		response.AddCost([]string{c.late})
		tail.Finish()
	}
}

// store puts the events in the ledger, in few batches.
func (w *world) store(sealed batches) {
	ctx, stop := context.WithCancel(w.t.Context())
	var d events.Decoder
	var all []events.Event
	for _, data := range sealed {
		expect.NoError(w.t, d.Reset(data))
		for _, e := range d.Events() {
			kept := *e
			kept.Shadow, kept.Subjects, kept.Fields = slices.Clone(e.Shadow), slices.Clone(e.Subjects), slices.Clone(e.Fields)
			all = append(all, kept)
		}
	}
	header := d.Header
	for part := range slices.Chunk(all, 500) {
		header.Seq++
		data, err := (&events.Batch{Boot: header.Boot, Seq: header.Seq, Events: part}).Encode()
		expect.NoError(w.t, err)
		expect.NoError(w.t, w.bus.PublishBatch(header.Boot, header.Seq, data)(ctx))
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() { _ = ledger.NewWriter(w.ledger, w.bus).Run(ctx) })
	expect.Eventually(w.t, "the events to be in the ledger", func() bool {
		stored := 0
		expect.NoError(w.t, w.ledger.Scan(ctx, ledger.Scan{To: midnight.AddDate(0, 0, 2)}, func(*ledger.Event) error { stored++; return nil }))
		return stored == len(all)
	})
}

// report puts in the ledger an outside event with the field n at each time.
func (w *world) report(account, eventType, n string, times ...time.Time) {
	ctx, stop := context.WithCancel(w.t.Context())
	var intake sync.WaitGroup
	defer intake.Wait()
	defer stop()
	intake.Go(func() { ledger.NewIntake(w.ledger, w.bus, w.registry.Mirror).Run(ctx) })
	var batch []cloudevent.Event
	for _, at := range times {
		batch = append(batch, cloudevent.Event{
			Source: "test", ID: at.String(), Type: eventType, Account: account, Time: at, Fields: []events.Field{{Name: "n", Value: n}},
		})
	}
	expect.NoError(w.t, ledger.PublishEvents(ctx, w.bus, batch))
	expect.NoError(w.t, w.bus.AwaitOutside(ctx))
}

func (w *world) replay(p *policy.Policy, from time.Time, observe func(recorded, replayed *ledger.Event)) *replay.Report {
	w.t.Helper()
	report, err := replay.Run(w.t.Context(), replay.Config{
		Ledger: w.ledger, Mirror: w.registry.Mirror, Policy: p, From: from, To: midnight.AddDate(0, 0, 1), Observe: observe,
	})
	expect.NoError(w.t, err)
	return report
}

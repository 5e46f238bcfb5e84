package e2e

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weirmeter/weir/internal/chdb"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
)

// A writer is an ingest that reaches both servers through relays of its own.
type writer struct {
	*process
	nats, clickHouse *relay
}

// link returns the relay whose traffic shows a step.
func (w writer) link(at step) *relay {
	if at == fetching || at == acknowledging {
		return w.nats
	}
	return w.clickHouse
}

// A fleetTrial has two writers, and a NATS and a ClickHouse that it may kill.
type fleetTrial struct {
	*trial
	nats    *process
	engine  *chdb.Server
	writers []writer
}

func newFleetTrial(t *testing.T, events int, deduplicate bool) *fleetTrial {
	tr := &fleetTrial{engine: chdbtest.Start(t)}
	dsn := tr.engine.DSN()
	expect.NoError(t, openLedger(t, dsn).Migrate(t.Context()))
	if !deduplicate {
		removeDeduplication(t, dsn)
	}
	nodes, nats := startNATS(t, 1)
	tr.nats = nodes[0]
	for range 2 {
		w := writer{nats: startRelay(t, nats)}
		var relayed string
		w.clickHouse, relayed = relayClickHouse(t, dsn)
		w.process = launch(t, "ingest", "--nats", w.nats.address, "--clickhouse", relayed).ready()
		tr.writers = append(tr.writers, w)
	}
	s := &site{t: t, ingest: tr.writers[0].process, query: launch(t, "query", "--nats", nats, "--clickhouse", dsn)}
	s.setPolicy(trialPolicy)
	tr.trial = newTrial(s, nats, events, tr.writers[0].process, tr.writers[1].process)
	return tr
}

func relayClickHouse(t testing.TB, dsn string) (r *relay, relayed string) {
	u, err := url.Parse(dsn)
	expect.NoError(t, err)
	r = startRelay(t, u.Host)
	u.Host = r.address
	return r, u.String()
}

func (tr *fleetTrial) audit() []string {
	wrong := append(tr.auditAnswers(), auditTables(tr.t, tr.engine.DSN(), tr.source)...)
	// The same questions are now answered from rollups.
	return append(wrong, tr.auditAnswers()...)
}

var insertSteps = []step{fetching, beginning, sendingRows, hearingStored, acknowledging}

func (tr *fleetTrial) faults() []fault {
	faults := []fault{
		{"kill -9 of ClickHouse during an insert", tr.killClickHouse},
		{"kill -9 of NATS", tr.killNATS},
		{"a writer's connection cut", func() { tr.cutAt(pick(tr.trial, insertSteps[:3])) }},
		{"a writer's connection stalled", tr.stallWriter},
		{"ClickHouse's acknowledgement lost", func() { tr.cutAt(hearingStored) }},
		{"a writer's acknowledgement lost", func() { tr.cutAt(acknowledging) }},
		{"a writer paused until another has done its work", tr.pauseWriter},
		{"a rollup cut short", tr.cutRollUp},
		{"an edge's connection cut", tr.cutEdge},
		{"the log's acknowledgements lost", func() { tr.deafenEdge(func(*recorder) {}) }},
		{"a spool replayed after the duplicate window", tr.replaySpool},
	}
	for _, at := range insertSteps {
		faults = append(faults, fault{"kill -9 of a writer that is " + string(at), func() { tr.killWriter(at, pick(tr.trial, tr.writers)) }})
	}
	for _, at := range []step{sendingRows + outside, hearingStored + outside} {
		faults = append(faults, fault{"kill -9 of a writer that is " + string(at), func() { tr.killWriter(at, tr.writers...) }})
	}
	return faults
}

// catch keeps events coming until a writer reaches a step and f has dealt with that chunk.
func (tr *fleetTrial) catch(w writer, at step, f filter) {
	tr.t.Helper()
	tr.flowUntil("a writer is "+string(at), w.link(at).trap(at, f))
}

// tear passes half of an insert's rows, and nothing of any other step.
func tear(c chunk) int {
	if c.step == sendingRows || c.step == sendingRows+outside {
		return len(c.data) / 2
	}
	return 0
}

func (tr *fleetTrial) cutAt(at step) { tr.catch(pick(tr.trial, tr.writers), at, tear) }

// killWriter kills the first of these writers to reach a step. Outside events have one writer at a time.
func (tr *fleetTrial) killWriter(at step, among ...writer) {
	var victim atomic.Pointer[process]
	killed := make(chan struct{})
	for _, w := range among {
		w.link(at).trap(at, func(c chunk) int {
			if !victim.CompareAndSwap(nil, w.process) {
				return len(c.data)
			}
			defer close(killed)
			w.kill()
			return tear(c)
		})
	}
	tr.flowUntil("a writer is "+string(at), killed)
	victim.Load().start()
	victim.Load().ready()
}

// hold stalls a writer's connection at a step, until release is called.
func (tr *fleetTrial) hold(w writer, at step) (release func()) {
	caught, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	tr.t.Cleanup(release)
	w.link(at).trap(at, func(c chunk) int {
		close(caught)
		<-released
		return len(c.data)
	})
	tr.flowUntil("a writer is "+string(at), caught)
	return release
}

func (tr *fleetTrial) stallWriter() {
	defer tr.hold(pick(tr.trial, tr.writers), pick(tr.trial, insertSteps))()
	tr.flowUpTo(2 * ackWait)
}

// pauseWriter lets the paused writer's rows land after the other writer has stored them and they have been rolled up.
func (tr *fleetTrial) pauseWriter() {
	w := pick(tr.trial, tr.writers)
	defer tr.hold(w, pick(tr.trial, []step{beginning, sendingRows}))()
	w.signal(syscall.SIGSTOP)
	defer w.signal(syscall.SIGCONT)
	tr.source.flush()
	tr.log.awaitWritten()
	l := openLedger(tr.t, tr.engine.DSN())
	defer l.Close()
	rollUp(tr.t, l)
}

func (tr *fleetTrial) killClickHouse() {
	pid, delay := tr.engine.PID(), time.Duration(tr.random.Int64N(int64(20*time.Millisecond)))
	tr.catch(pick(tr.trial, tr.writers), sendingRows, func(c chunk) int {
		time.AfterFunc(delay, func() { _ = syscall.Kill(pid, syscall.SIGKILL) }) // A failure shows below.
		return len(c.data)
	})
	expect.Eventually(tr.t, "ClickHouse is back", func() bool { return tr.engine.PID() != pid })
}

func (tr *fleetTrial) killNATS() {
	tr.flowUpTo(300 * time.Millisecond)
	tr.nats.kill()
	tr.flowUpTo(300 * time.Millisecond)
	tr.nats.start()
	tr.log.info()
}

// cutRollUp runs a pass of its own, since a writer's come too seldom to aim at.
func (tr *fleetTrial) cutRollUp() {
	link, dsn := relayClickHouse(tr.t, tr.engine.DSN())
	l := openLedger(tr.t, dsn)
	defer l.Close()
	sprung := link.trap(pick(tr.trial, []step{rollingUp, sealing}), tear)
	ctx, cancel := context.WithCancel(tr.t.Context())
	var passes sync.WaitGroup
	defer passes.Wait()
	defer cancel()
	passes.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			_ = l.RollUp(ctx) // One is meant to fail.
		}
	})
	tr.flowUntil("a rollup is under way", sprung)
}

func (tr *fleetTrial) cutEdge() {
	defer pick(tr.trial, tr.source.recorders).link.cut()()
	tr.flowUpTo(2 * duplicateWindow)
}

// deafenEdge lets an edge's batches into the log and keeps the acknowledgements from it, until meanwhile has run.
func (tr *fleetTrial) deafenEdge(meanwhile func(*recorder)) {
	r := pick(tr.trial, tr.source.recorders)
	tr.source.record(100)
	r.flush()
	stored, over := make(chan struct{}), make(chan struct{})
	defer close(over)
	note := sync.OnceFunc(func() { close(stored) })
	defer r.link.apply(func(c chunk) int {
		if c.step != hearingLogged {
			return len(c.data)
		}
		note()
		<-over
		return 0
	})()
	tr.flowUntil("the log has stored a batch", stored)
	tr.source.record(1000)
	meanwhile(r)
}

func (tr *fleetTrial) replaySpool() {
	var edge *recorder
	tr.deafenEdge(func(r *recorder) {
		edge = r
		edge.close()
		time.Sleep(3 * duplicateWindow) // The server forgets ids on a timer.
	})
	edge.open()
}

package meter

import "time"

// The protocol's timing. Every message is absolute or cumulative, so any may be lost, repeated or reordered.
const (
	// PollEvery is how often [Edge.Poll] and [Reconciler.Flush] must be called when nothing else prompts it.
	PollEvery = 10 * time.Millisecond
	// MaxWait bounds how long a request waits for a lease.
	MaxWait = 250 * time.Millisecond

	// heartbeat is the longest that an edge goes without a report. The reconciler answers each one.
	heartbeat = 100 * time.Millisecond
	// resendAfter is how long an ask or a recall goes unanswered before it is sent again.
	resendAfter = 25 * time.Millisecond
	// strandAfter is how long a recalled lease is waited for before it counts as spent.
	strandAfter = 120 * time.Millisecond
	// outageAfter is the silence after which an edge takes the reconciler to be away.
	outageAfter = 500 * time.Millisecond
	// dropAfter is the silence after which the reconciler takes an edge to be gone.
	dropAfter = 10 * time.Second
)

// A Report goes from an edge to the reconciler, outside the log. It is the edge's heartbeat and carries its asks.
type Report struct {
	Edge EdgeID
	// Seq orders the edge's reports.
	Seq uint64
	At  Time
	// Epoch and Whole say how far the edge's budgets are complete: through update Whole of that epoch's reconciler.
	Epoch, Whole uint64
	// Gap says that an update after Whole was lost or could not be used.
	Gap bool
	// Away says that the edge is in an outage, and Heard when its last update came.
	Away  bool
	Heard Time
	// Clear says that the edge is not away and that the reconciler knows of all it took while it was.
	Clear bool
	// Gone says that the edge has returned every lease and stopped.
	Gone bool
	Asks []Ask
}

// An Ask states an edge's side of one lease. A lease belongs to one counter and ends at Term. Amounts are totals over
// the lease's life. With Term 0 it asks only for the counter's budget.
type Ask struct {
	Counter CounterID
	Limit   *Limit
	Term    Time
	// Taken is what the edge granted itself in outages, and Returned what it has given back.
	Taken, Returned int64
	// Need is the total grant that would admit one waiting request, or 0 if none waits. Other edges' leases are recalled
	// for it. Want is the total grant that the edge would like.
	Need, Want int64
}

// An Update goes from the reconciler to one edge.
type Update struct {
	// Edge is the recipient.
	Edge EdgeID
	// Epoch rises with each reconciler. Seq rises within an epoch.
	Epoch, Seq uint64
	// Prev is the update that this one follows. An edge that is whole through Prev is now whole through Seq.
	Prev uint64
	// Loaded says that the edge has now been sent every counter that there was when it joined.
	Loaded bool
	// Rank is the edge's place, from 0, among the Size edges of the fleet.
	Rank, Size int64
	// Included is the set of the edge's own batches that the budgets include.
	Included Ranges
	Budgets  []Budget
}

// A Budget is the fleet's use of one counter. Leases that cannot be recalled appear in it as use.
type Budget struct {
	Counter CounterID
	Limit   *Limit
	Use     Use
	// Held is what other edges have leased and may still spend.
	Held   int64
	Grants []Grant
}

// A Grant states the reconciler's side of one lease. Taken and Returned acknowledge an [Ask].
type Grant struct {
	Term                     Time
	Granted, Taken, Returned int64
	// Recall asks for all that is idle.
	Recall bool
}

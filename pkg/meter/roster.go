package meter

// A Member is an edge of the fleet, as the reconciler knows it.
type Member struct {
	Edge EdgeID
	// Heard is when its last report came, or 0 if it has not reported to this reconciler.
	Heard Time
	// Away says that it last reported an outage.
	Away bool
}

// Roster returns the fleet's edges in order of id. An edge that stays silent leaves it after ten seconds.
func (r *Reconciler) Roster() []Member {
	roster := make([]Member, len(r.peers))
	for i, p := range r.peers {
		if roster[i].Edge = p.id; p.report != 0 {
			roster[i].Heard, roster[i].Away = p.heard, p.away
		}
	}
	return roster
}

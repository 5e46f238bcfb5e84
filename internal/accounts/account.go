// Package accounts keeps the policy, the accounts, their keys and top-ups, and the fleet's hashing secret in JetStream key-value.
//
// The bucket holds numbered, immutable changes. A [Mirror] replays them into memory. A [Registry] checks a change
// against its own mirror and creates the next number, which fails if another writer took it first. So every check,
// such as that no account is on a dropped plan, is atomic with its write, and all edges see changes in one order.
package accounts

import (
	"fmt"
	"maps"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // every edge must know every zone that an account can name
	"unicode"
	"unicode/utf8"

	"github.com/weirmeter/weir/pkg/meter"
)

// MaxIDLength bounds an account's id, in bytes.
const MaxIDLength = 200

// Terms are what an account is sold.
type Terms struct {
	Plan string `json:"plan"`
	// Timezone is an IANA name.
	Timezone string `json:"timezone"`
	// Anchor is a date, as 2026-01-31, on whose day of the month periods start. Empty means the 1st.
	Anchor string `json:"anchor,omitempty"`
	// Overrides replace the numbers of limits, by name.
	Overrides map[string]int64 `json:"overrides,omitempty"`
}

func (t Terms) equal(u Terms) bool {
	return t.Plan == u.Plan && t.Timezone == u.Timezone && t.Anchor == u.Anchor && maps.Equal(t.Overrides, u.Overrides)
}

// A Version is an account's terms from a time on. The first also covers all earlier time.
type Version struct {
	Since time.Time
	Terms
}

// An Account is a snapshot, shared between goroutines: nothing in it may be modified.
type Account struct {
	ID string
	// Terms are the latest version's.
	Terms
	// Zone is Timezone, loaded.
	Zone *time.Location
	// Calendar follows the history of zone and anchor. It is nil, which is valid, for UTC from the 1st.
	Calendar *meter.Calendar
	// History holds every version, oldest first.
	History []Version
	// TopUps holds every top-up, oldest first.
	TopUps []TopUp

	stale atomic.Bool
}

// Stale reports whether the account has changed, or one of its keys was revoked or rotated, since this snapshot.
// Whatever was cached from it must then be looked up again. Adding keys makes nothing stale. It is one atomic load.
func (a *Account) Stale() bool { return a.stale.Load() }

var retired atomic.Uint64

// Retired counts the snapshots in this process that have gone stale. While it stands still, one that was not stale
// still is not, which saves a cache a trip to each account's memory.
func Retired() uint64 { return retired.Load() }

func (a *Account) retire() {
	a.stale.Store(true)
	retired.Add(1)
}

// TermsAt returns the terms that were in force at t.
func (a *Account) TermsAt(t time.Time) Terms {
	later := sort.Search(len(a.History), func(i int) bool { return a.History[i].Since.After(t) })
	return a.History[max(later-1, 0)].Terms
}

// with returns the snapshot that follows a once v is in force. A nil a is an account that does not exist yet.
func (a *Account) with(id string, v Version) (*Account, error) {
	next := &Account{ID: id, Terms: v.Terms}
	if a != nil {
		next.History, next.TopUps = a.History, a.TopUps
	}
	next.History = append(next.History, v)
	if a != nil && a.Timezone == v.Timezone && a.Anchor == v.Anchor {
		next.Zone, next.Calendar = a.Zone, a.Calendar
		return next, nil
	}
	var eras []meter.Era
	for _, v := range next.History {
		era, err := v.era()
		if err != nil {
			return nil, err
		}
		era.Since = meter.TimeOf(v.Since)
		if n := len(eras); n == 0 || eras[n-1].Zone != era.Zone || eras[n-1].AnchorDay != era.AnchorDay {
			eras = append(eras, era)
		}
		next.Zone = era.Zone
	}
	if len(eras) > 1 || eras[0].Zone != time.UTC || eras[0].AnchorDay != 1 {
		next.Calendar = meter.NewCalendar(eras[0], eras[1:]...)
	}
	return next, nil
}

func (a *Account) clone() *Account {
	return &Account{ID: a.ID, Terms: a.Terms, Zone: a.Zone, Calendar: a.Calendar, History: a.History, TopUps: a.TopUps}
}

func (t Terms) era() (meter.Era, error) {
	zone, err := LoadZone(t.Timezone)
	if err != nil || t.Anchor == "" {
		return meter.Era{Zone: zone, AnchorDay: 1}, err
	}
	anchor, err := time.Parse(time.DateOnly, t.Anchor)
	if err != nil {
		return meter.Era{}, refuse(ErrInvalid, "anchor %.40q is not a date such as 2026-01-31", t.Anchor)
	}
	return meter.Era{Zone: zone, AnchorDay: anchor.Day()}, nil
}

var zones sync.Map // name to *time.Location

// LoadZone returns the zone with an IANA name. Callers that name the same zone share one value.
func LoadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	// Go also takes names that differ between machines: "Local", and any path in the system's zone folder.
	portable := name != "Local" && !strings.Contains(name, ".")
	for part := range strings.SplitSeq(name, "/") {
		portable = portable && part != "" && part[0] >= 'A' && part[0] <= 'Z'
	}
	zone, err := time.LoadLocation(name)
	if err != nil || !portable {
		return nil, refuse(ErrInvalid, "timezone %.64q is not an IANA name such as Europe/Paris or UTC", name)
	}
	shared, _ := zones.LoadOrStore(name, zone)
	return shared.(*time.Location), nil
}

// CheckID says why id cannot name an account. An id must survive a header and a URL path unchanged.
func CheckID(id string) error {
	var cause string
	switch {
	case id == "":
		return refuse(ErrInvalid, "the account id is empty")
	case len(id) > MaxIDLength:
		cause = fmt.Sprintf("is longer than %d bytes", MaxIDLength)
	case !utf8.ValidString(id) || strings.ContainsRune(id, utf8.RuneError):
		cause = "is not UTF-8"
	case strings.ContainsFunc(id, unicode.IsControl):
		cause = "holds a control character"
	case strings.TrimSpace(id) != id:
		cause = "starts or ends with a space"
	case id == "." || id == ".." || id == "/":
		cause = "cannot be part of a URL"
	default:
		return nil
	}
	return refuse(ErrInvalid, "account id %.60q %s", id, cause)
}

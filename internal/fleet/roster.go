package fleet

import "github.com/weirmeter/weir/internal/bus"

// askedForRoster yields a way to answer each request for the roster, until stop is called.
func (s *session) askedForRoster() (requests <-chan func(bus.Roster), stop func(), err error) {
	waiting := make(chan func(bus.Roster), 64)
	stop, err = s.bus.OnRoster(func(answer func(bus.Roster)) {
		select {
		case waiting <- answer:
		default: // the asker times out
		}
	})
	return waiting, stop, err
}

package showcase

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/weirmeter/weir/internal/bus"
	"github.com/weirmeter/weir/pkg/meter"
)

// Bill closes each account's last period through the API. Then it records a few of the first account's requests that
// were late for it, so that the open statement has an adjustment.
func (s *Showcase) Bill(ctx context.Context, b *bus.Bus, api, token string) error {
	for _, c := range s.customers {
		period := s.lastPeriod(c).Start.Std().In(c.location).Format("2006-01")
		if err := post(ctx, api+"/v1/accounts/"+c.id+"/statement/close?period="+period, token); err != nil {
			return fmt.Errorf("close %s for %s: %w", period, c.id, err)
		}
	}
	h, c := s.newHistory(b), s.customers[0]
	for i := range 300 {
		at := s.lastPeriod(c).End.Std().Add(-time.Duration(i+1) * time.Minute)
		clear(h.used)
		h.batch.Events = append(h.batch.Events, h.decide(h.book.RulesAt(at), c.call(at, h.random)))
	}
	if err := h.publish(ctx); err != nil {
		return err
	}
	return b.AwaitLog(ctx)
}

func (s *Showcase) lastPeriod(c *customer) meter.Period {
	calendar := s.registry.Account(c.id).Calendar
	return calendar.Period(meter.Month, calendar.Period(meter.Month, meter.TimeOf(s.opened)).Start-1)
}

func post(ctx context.Context, url, token string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, answer)
	}
	return err
}

package stripe

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"
	"golang.org/x/time/rate"
)

// These leave room under Stripe's limits for the rest of the seller's calls. Those are 1,000 meter events a second in
// live mode, and otherwise 100 calls a second in live mode and 25 in a sandbox.
const (
	liveEventRate = 500
	basicRate     = 15
	tries         = 6
)

// pageSize is the most that Stripe lists in one call.
const pageSize = 100

// A client is Stripe's API, paced, with errors that never hold the key.
type client struct {
	api           *sdk.Client
	key           string
	events, basic *rate.Limiter
}

func newClient(key, url string) *client {
	config := &sdk.BackendConfig{
		EnableTelemetry: sdk.Bool(false), LeveledLogger: &sdk.LeveledLogger{Level: sdk.LevelNull},
		HTTPClient: &http.Client{Timeout: 30 * time.Second}, MaxNetworkRetries: sdk.Int64(0),
	}
	if url != "" {
		config.URL = &url
	}
	c := &client{api: sdk.NewClient(key, sdk.WithBackends(sdk.NewBackendsWithConfig(config))), key: key, basic: rate.NewLimiter(basicRate, 5)}
	if c.events = c.basic; strings.Contains(key, "_live_") {
		c.events = rate.NewLimiter(liveEventRate, 50)
	}
	return c
}

// A refusal is Stripe's final answer that a request is wrong.
type refusal string

func (r refusal) Error() string { return string(r) }

// call backs off after a 429, which the library does not retry. Any other failure may have taken effect, so it is left
// to the next push.
func (c *client) call(ctx context.Context, pace *rate.Limiter, try func() error) error {
	for n := 1; ; n++ {
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		err := try()
		if err == nil {
			return nil
		}
		status, message := 0, err.Error()
		if answer, ok := errors.AsType[*sdk.Error](err); ok {
			status, message = answer.HTTPStatusCode, answer.Msg
		}
		message = strings.ReplaceAll(message, c.key, "[key]")
		switch {
		case status == http.StatusBadRequest || status == http.StatusNotFound:
			return refusal(message)
		case status == http.StatusUnauthorized || status == http.StatusForbidden: // Stripe's message quotes part of the key.
			return errors.New("the key is refused by Stripe: it must read customers and meters, and write meter events")
		case status != http.StatusTooManyRequests || n == tries:
			return fmt.Errorf("call Stripe: %s", message)
		}
		select {
		case <-ctx.Done():
		case <-time.After(50<<n*time.Millisecond + rand.N(100*time.Millisecond)):
		}
	}
}

// meters returns the active meters by event name.
func (c *client) meters(ctx context.Context) (map[string]*sdk.BillingMeter, error) {
	meters := map[string]*sdk.BillingMeter{}
	return meters, c.call(ctx, c.basic, func() error {
		params := &sdk.BillingMeterListParams{Status: sdk.String("active"), ListParams: sdk.ListParams{Limit: sdk.Int64(pageSize)}}
		for m, err := range c.api.V1BillingMeters.List(ctx, params).All(ctx) {
			if err != nil {
				return err
			}
			meters[m.EventName] = m
		}
		return nil
	})
}

// checkCustomer is needed because Stripe accepts an event for a customer that it lacks, and drops it later.
func (c *client) checkCustomer(ctx context.Context, id string) error {
	return c.call(ctx, c.basic, func() error {
		customer, err := c.api.V1Customers.Retrieve(ctx, id, nil)
		if err == nil && customer.Deleted {
			return &sdk.Error{HTTPStatusCode: http.StatusNotFound, Msg: "customer " + id + " is deleted"}
		}
		return err
	})
}

// send returns nil once Stripe has the event, from this call or an earlier one.
func (c *client) send(ctx context.Context, m *sdk.BillingMeter, e event) error {
	err := c.call(ctx, c.events, func() error {
		_, err := c.api.V1BillingMeterEvents.Create(ctx, &sdk.BillingMeterEventCreateParams{
			EventName: &m.EventName, Identifier: &e.Identifier, Timestamp: &e.Hour,
			Payload: map[string]string{m.CustomerMapping.EventPayloadKey: e.Customer, m.ValueSettings.EventPayloadKey: strconv.FormatInt(e.Value, 10)},
		})
		return err
	})
	// A repeat has no error code.
	if r, ok := errors.AsType[refusal](err); ok && strings.Contains(string(r), "already exists") && strings.Contains(string(r), e.Identifier) {
		return nil
	}
	return err
}

// totals returns what Stripe has counted for a customer in each hour of [from, to).
func (c *client) totals(ctx context.Context, m *sdk.BillingMeter, customer string, from, to int64) (map[int64]float64, error) {
	totals := map[int64]float64{}
	return totals, c.call(ctx, c.basic, func() error {
		clear(totals)
		params := &sdk.BillingMeterEventSummaryListParams{
			ID: &m.ID, Customer: &customer, StartTime: &from, EndTime: &to, ValueGroupingWindow: sdk.String("hour"),
			ListParams: sdk.ListParams{Limit: sdk.Int64(pageSize)},
		}
		read := 0
		for summary, err := range c.api.V1BillingMeterEventSummaries.List(ctx, params).All(ctx) {
			if err != nil {
				return err
			}
			totals[summary.StartTime] += summary.AggregatedValue
			if read++; read%pageSize == 0 { // The library is about to call for the next page.
				if err := c.basic.Wait(ctx); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

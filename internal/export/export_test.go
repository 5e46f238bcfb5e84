package export_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/parquet-go/parquet-go"
	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/billing"
	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/export"
	"github.com/weirmeter/weir/internal/ledger"
	"github.com/weirmeter/weir/pkg/events"
)

func TestMain(m *testing.M) { chdbtest.Main(m) }

var may, june, july = billingtest.At("2026-05-01"), billingtest.At("2026-06-01"), billingtest.At("2026-07-01")

var sample = &billing.Statement{Account: "=1+1", Period: "2026-06", Status: billing.Closed, Start: june, End: july, Lines: []billing.Line{
	{Kind: billing.Base, Description: "Base", Period: "2026-06", Start: june.Add(time.Millisecond), End: july, Currency: "USD", Amount: "10.00"},
	{Kind: billing.Usage, Description: "Use", Period: "2026-06", Start: june, End: july, Meter: "cu", Quantity: "12345678901234567890.000000000000000001", Currency: "USD", Amount: "0.30"},
	{Kind: billing.Adjustment, Description: "May", Period: "2026-05", Start: may, End: june, Currency: "USD", Amount: "-0.50"},
}}

// samples yields n statements and then, unless it is nil, an error.
func samples(n int, err error) iter.Seq2[*billing.Statement, error] {
	return func(yield func(*billing.Statement, error) bool) {
		for range n {
			if !yield(sample, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func written(t *testing.T, table export.Table, format export.Format) string {
	var file strings.Builder
	expect.NoError(t, table.Write(&file, format))
	return file.String()
}

func TestClickHouseReadsTheParquetFile(t *testing.T) {
	options, err := clickhouse.ParseDSN(chdbtest.DSN(t))
	expect.NoError(t, err)
	conn, err := clickhouse.Open(options)
	expect.NoError(t, err)
	defer conn.Close()
	file := func(n int) string {
		return fmt.Sprintf("format(Parquet, unhex('%x'))", written(t, export.Statements(samples(n, nil)), export.Parquet))
	}
	var got string
	const summary = "SELECT toString((any(account), sum(amount), min(amount), max(quantity), count(quantity), toUnixTimestamp(min(start)))) FROM "
	expect.NoError(t, conn.QueryRow(t.Context(), summary+file(1)).Scan(&got))
	expect.Equal(t, "the values", got, fmt.Sprintf("('=1+1',9.8,-0.5,%s,1,%d)", sample.Lines[1].Quantity, may.Unix()))
	expect.NoError(t, conn.Exec(t.Context(), "DESCRIBE "+file(0)))
}

func TestFormulasStayTextAndNegativeAmountsNumbers(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(written(t, export.Statements(samples(1, nil)), export.CSV))).ReadAll()
	expect.NoError(t, err)
	expect.Equal(t, "the account", rows[3][0], "'=1+1")
	expect.Equal(t, "the amount", rows[3][slices.Index(rows[0], "amount")], "-0.50")
}

func TestFOCUSRows(t *testing.T) {
	const neverNull = "BilledCost BillingAccountId BillingCurrency BillingPeriodEnd BillingPeriodStart ChargeCategory ChargePeriodEnd " +
		"ChargePeriodStart ContractedCost EffectiveCost InvoiceIssuerName ListCost ProviderName PublisherName ServiceCategory ServiceName"
	s := *sample
	for _, kind := range []string{billing.Unpriced, billing.Prepaid} {
		s.Lines = append(slices.Clip(s.Lines), billing.Line{Kind: kind, Start: june, End: july, Meter: "cu", Quantity: "1", Amount: "0"})
	}
	for _, size := range []string{"100", "0.5"} {
		s.Lines = append(s.Lines, billing.Line{
			Kind: billing.Usage, Start: june, End: july, Quantity: "201", Tiers: []billing.Step{{Quantity: "2", Size: size}}, Currency: "USD", Amount: "10.00",
		})
	}
	one := func(yield func(*billing.Statement, error) bool) { yield(&s, nil) }
	var got []string
	for line := range strings.Lines(written(t, export.FOCUS(one, "Acme", "RPC"), export.JSONL)) {
		var row map[string]any
		expect.NoError(t, json.Unmarshal([]byte(line), &row))
		for name := range strings.FieldsSeq(neverNull + " BillingAccountName ChargeClass ChargeDescription PricingQuantity PricingUnit") {
			if value, present := row[name]; !present || value == nil && strings.Contains(neverNull, name) {
				t.Errorf("%s is missing from %s", name, line)
			}
		}
		got = append(got, fmt.Sprintln(row["ChargeCategory"], row["ChargeClass"], row["ChargePeriodStart"], row["PricingQuantity"], row["PricingUnit"], row["ConsumedUnit"]))
	}
	expect.Equal(t, "the rows", strings.Join(got, ""), `Purchase <nil> 2026-06-01T00:00:00Z 1 Months <nil>
Usage <nil> 2026-06-01T00:00:00Z 12345678901234567890.000000000000000001 Units Units
Usage Correction 2026-05-01T00:00:00Z <nil> <nil> <nil>
Usage <nil> 2026-06-01T00:00:00Z 2 100 Units Units
Usage <nil> 2026-06-01T00:00:00Z 2 Packages Units
`)
}

func TestAFailedExportIsNotAValidFile(t *testing.T) {
	failure := errors.New("the ledger went away")
	for format, read := range map[export.Format]func([]byte) error{
		export.CSV: func(file []byte) error {
			_, err := csv.NewReader(bytes.NewReader(file)).ReadAll()
			return err
		},
		export.JSONL: func(file []byte) (err error) {
			for line := range bytes.Lines(file) {
				err = errors.Join(err, json.Unmarshal(line, new(any)))
			}
			return err
		},
		export.Parquet: func(file []byte) error {
			_, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
			return err
		},
	} {
		var early, midway bytes.Buffer
		expect.Equal(t, "the early error", export.Statements(samples(0, failure)).Write(&early, format), failure)
		expect.Equal(t, "bytes before the first row", early.Len(), 0)
		expect.Equal(t, "the later error", export.Statements(samples(100, failure)).Write(&midway, format), failure)
		expect.Equal(t, "a broken "+string(format)+" is refused", read(midway.Bytes()) != nil, true)
		expect.NoError(t, read([]byte(written(t, export.Statements(samples(100, nil)), format))))
	}
}

func TestParquetRefusesANumberThatItWouldChange(t *testing.T) {
	for _, n := range []decimal.Decimal{decimal.New(1, 20), decimal.New(1, -19)} {
		err := export.Usage(func(yield func(billing.Quantity, error) bool) { yield(billing.Quantity{Value: n}, nil) }).Write(io.Discard, export.Parquet)
		expect.Contains(t, "the error", fmt.Sprint(err), "does not fit")
	}
}

// BenchmarkCloseAndExport closes June and writes every export of it in every format. A tenth of the accounts have an
// anchor of their own. heap-MB is the most that was live beyond the start.
func BenchmarkCloseAndExport(b *testing.B) {
	for _, n := range []int{10_000, 30_000} {
		b.Run(fmt.Sprint(n, " accounts"), func(b *testing.B) {
			var closing, exporting time.Duration
			var peak uint64
			for range b.N {
				b.StopTimer()
				s := shopOf(b, n)
				stop := watchHeap(&peak)
				b.StartTimer()
				start := time.Now()
				expect.NoError(b, (&billing.Sweeper{Closer: s.Closer}).Sweep(b.Context()))
				closed, all := time.Now(), billing.Selection{Period: "2026-06"}
				for format := range export.MediaTypes {
					expect.NoError(b, export.Statements(s.Statements(b.Context(), all)).Write(io.Discard, format))
					expect.NoError(b, export.FOCUS(s.Statements(b.Context(), all), "Acme", "API").Write(io.Discard, format))
					expect.NoError(b, export.Usage(s.Quantities(b.Context(), all, ledger.None)).Write(io.Discard, format))
				}
				closing, exporting = closing+closed.Sub(start), exporting+time.Since(closed)/9
				b.StopTimer()
				stop()
				stored, err := s.ClosedAfter(b.Context(), ledger.StatementPlace{}, 2*n)
				expect.NoError(b, err)
				expect.Equal(b, "closed", len(stored), n)
			}
			b.ReportMetric(closing.Seconds()/float64(b.N), "s/close")
			b.ReportMetric(exporting.Seconds()/float64(b.N), "s/export")
			b.ReportMetric(float64(peak)/1e6, "heap-MB")
		})
	}
}

func shopOf(b *testing.B, n int) *billingtest.Shop {
	s := billingtest.Open(b, "plans: {p: {price: {currency: USD, base: 49, charges: [{meter: cu, included: 10, graduated: [{up_to: 50, unit: 0.02}, {unit: 0.01}]}]}}}")
	var all []events.Event
	for i := range n {
		id, terms := fmt.Sprintf("account-%06d", i), accounts.Terms{Plan: "p"}
		if i%10 == 0 {
			terms.Anchor = fmt.Sprintf("2026-06-%02d", 1+i/10%20)
		}
		s.Register(id, june.AddDate(0, 0, 20), terms)
		for day := range 10 {
			all = append(all, billingtest.Request(id, "p", june.AddDate(0, 0, 20+day), int64(i%37)))
		}
	}
	s.Record(all...)
	s.StopWriter()
	expect.NoError(b, s.Ledger.RollUp(b.Context()))
	s.SetNow(july.AddDate(0, 0, 25))
	return s
}

func watchHeap(peak *uint64) (stop func()) {
	live := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	base, done := live(), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(250 * time.Millisecond):
				*peak = max(*peak, max(live(), base)-base)
			}
		}
	}()
	return func() { done <- struct{}{} }
}

package export

import (
	"cmp"
	"iter"
	"strings"
	"time"

	"github.com/weirmeter/weir/internal/billing"
)

// focusColumns are the 21 that FOCUS 1.2 makes mandatory, then those that apply to a provider that measures usage.
var focusColumns = []column{
	{"BilledCost", number}, {"BillingAccountId", text}, {"BillingAccountName", text}, {"BillingCurrency", text},
	{"BillingPeriodEnd", instant}, {"BillingPeriodStart", instant}, {"ChargeCategory", text}, {"ChargeClass", text},
	{"ChargeDescription", text}, {"ChargePeriodEnd", instant}, {"ChargePeriodStart", instant}, {"ContractedCost", number},
	{"EffectiveCost", number}, {"InvoiceIssuerName", text}, {"ListCost", number}, {"PricingQuantity", number},
	{"PricingUnit", text}, {"ProviderName", text}, {"PublisherName", text}, {"ServiceCategory", text}, {"ServiceName", text},

	{"ChargeFrequency", text}, {"ConsumedQuantity", number}, {"ConsumedUnit", text},
	{"x_Meter", text}, {"x_Plan", text}, {"x_StatementStatus", text},
}

// FOCUS has a row of the FinOps Open Cost and Usage Specification 1.2 for each line with a price. provider and service
// name the seller and what it sells.
func FOCUS(statements iter.Seq2[*billing.Statement, error], provider, service string) Table {
	second := func(t time.Time) string { return stamp(t.Truncate(time.Second)) } // FOCUS has no finer times.
	return newTable(focusColumns, statements, func(s *billing.Statement) (rows []row) {
		for _, l := range s.Lines {
			category, frequency := "Usage", "Usage-Based"
			var class, priced, pricedUnit, consumedUnit string
			switch l.Kind {
			case billing.Unpriced, billing.Prepaid: // They have no currency, which FOCUS requires.
				continue
			case billing.Base:
				category, frequency, priced, pricedUnit = "Purchase", "Recurring", cmp.Or(l.Share, "1"), "Months"
			case billing.Usage:
				priced, pricedUnit = pricing(l)
				consumedUnit = "Units"
			case billing.Adjustment: // Only usage changes after a close.
				class = "Correction"
			}
			rows = append(rows, row{
				l.Amount, s.Account, s.Account, l.Currency,
				second(s.End), second(s.Start), category, class,
				l.Description, second(l.End), second(l.Start), l.Amount,
				l.Amount, provider, l.Amount, priced,
				pricedUnit, provider, provider, "Other", service,

				frequency, l.Quantity, consumedUnit,
				l.Meter, l.Plan, s.Status,
			})
		}
		return rows
	})
}

// pricing gives a usage line's quantity in what its price is for. FOCUS names a block of units only by a whole number.
func pricing(l billing.Line) (quantity, unit string) {
	if len(l.Tiers) == 0 || l.Tiers[0].Size == "" {
		return l.Quantity, "Units"
	}
	if packages := l.Tiers[0]; !strings.Contains(packages.Size, ".") {
		return packages.Quantity, packages.Size + " Units"
	}
	return l.Tiers[0].Quantity, "Packages"
}

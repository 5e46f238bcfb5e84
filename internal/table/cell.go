package table

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	timeOfDay = regexp.MustCompile(`(?i)[T ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?\d\d)?$`)
	dateMarks = regexp.MustCompile(`[-/.,\s]+`)
	ordinal   = regexp.MustCompile(`(\d)(st|nd|rd|th)\b`)
)

// Date reads a calendar date in any common spelling, and drops a time of day after it. It refuses one that can be
// read as two dates, such as 01/02/2026, and one with a two-digit year.
func Date(cell string) (time.Time, error) {
	text := ordinal.ReplaceAllString(timeOfDay.ReplaceAllString(cell, ""), "$1")
	text = strings.TrimSpace(dateMarks.ReplaceAllString(text, " "))
	layouts := []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 1 2006"}
	if !strings.Contains(timeOfDay.ReplaceAllString(cell, ""), ".") { // With dots the day comes first.
		layouts = append(layouts, "1 2 2006")
	}
	var date time.Time
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			if !date.IsZero() && !t.Equal(date) {
				return time.Time{}, fmt.Errorf("%q could be %s or %s: write the one that you mean", cell, date.Format(time.DateOnly), t.Format(time.DateOnly))
			}
			date = t
		}
	}
	if date.IsZero() {
		return date, fmt.Errorf("%.40q is not a date: write it as 2026-01-31", cell)
	}
	return date, nil
}

var (
	wholeNumber = regexp.MustCompile(`^\+?(\d+|\d{1,3}(?:,\d{3})+|\d{1,3}(?:\.\d{3})+|\d{1,3}(?:[ _'’\x{a0}\x{202f}]\d{3})+)(?:[.,]0{1,2})?$`)
	oneMark     = regexp.MustCompile(`^\+?\d{1,3}[.,]\d{3}$`)
	nonDigits   = regexp.MustCompile(`\D`)
)

// Count reads a whole number that is not negative, with or without thousands separators. It refuses 1,000 and 1.000,
// which are a thousand in some countries and one in others.
func Count(cell string) (int64, error) {
	if oneMark.MatchString(cell) {
		return 0, fmt.Errorf("%q could be thousands or a fraction: write it with digits only", cell)
	}
	if m := wholeNumber.FindStringSubmatch(cell); m != nil {
		if n, err := strconv.ParseInt(nonDigits.ReplaceAllString(m[1], ""), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a whole number of up to 18 digits, such as 5000", cell)
}

var scientific = regexp.MustCompile(`^\d([.,]\d+)?E\+\d\d$`)

// Rounded reports whether cell looks like a long number, such as an id, whose digits a spreadsheet has dropped.
func Rounded(cell string) bool { return len(cell) < 24 && scientific.MatchString(cell) }

package cloudevent

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/weirmeter/weir/pkg/policy"
)

var (
	number     = regexp.MustCompile(policy.NumberPattern)
	longPower  = regexp.MustCompile(`^[-+]?[\d.]+[eE][-+]?\d{3,}$`)
	errNumber  = errors.New("is not a number such as 12 or 0.5")
	errTooLong = fmt.Errorf("has more than %d digits before or after its decimal point", MaxDigits)
)

// Number returns a number in plain notation, with no trailing zeros. Its error completes a sentence about the value.
func Number(text string) (string, error) {
	if isPlain(text) {
		return text, nil
	}
	if !number.MatchString(text) {
		if longPower.MatchString(text) {
			return "", errTooLong
		}
		return "", errNumber
	}
	if len(text) > 4*MaxDigits {
		return "", errTooLong
	}
	n, err := decimal.NewFromString(text)
	if err != nil {
		return "", errNumber
	}
	if text = n.String(); !isPlain(strings.TrimPrefix(text, "-")) {
		return "", errTooLong
	}
	return text, nil
}

// isPlain reports whether text is a number that has no sign and that Number would leave as it is.
func isPlain(text string) bool {
	whole, fraction, point := strings.Cut(text, ".")
	return isDigits(whole) && (whole[0] != '0' || whole == "0") && (!point || isDigits(fraction) && !strings.HasSuffix(fraction, "0"))
}

func isDigits(text string) bool {
	return text != "" && len(text) <= MaxDigits && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

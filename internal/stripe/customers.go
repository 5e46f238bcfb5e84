package stripe

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/table"
)

var customerID = regexp.MustCompile(`^cus_\w+$`)

// readCustomers returns each account's Stripe customer, from a CSV file or, with no path, none.
func readCustomers(path string) (map[string]string, error) {
	customers, lines := map[string]string{}, map[string]int{}
	if path == "" {
		return customers, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := table.NewReader(file,
		table.Column{Name: "account", Aliases: []string{"account id"}, Required: true},
		table.Column{Name: "customer", Aliases: []string{"stripe customer id", "stripe customer", "customer id"}, Required: true})
	if err == nil {
		err = rows.Each(func(r table.Row) error {
			account, customer := r.Get("account"), r.Get("customer")
			switch earlier := customers[account]; {
			case customer == "" || customer == earlier:
				return nil
			case table.Rounded(account):
				return errors.New("a spreadsheet has rounded the account's id: format the column as text")
			case !customerID.MatchString(customer):
				return errors.New("the customer is not a Stripe id such as cus_NffrFeUfNV2Hib")
			case earlier != "":
				return fmt.Errorf("the account has another customer on line %d", lines[earlier])
			case lines[customer] != 0: // Stripe's totals could not say whose event is missing.
				return fmt.Errorf("the customer has another account on line %d", lines[customer])
			}
			customers[account], lines[customer] = customer, r.Line
			return accounts.CheckID(account)
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return customers, nil
}

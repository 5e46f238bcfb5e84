package cli

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/internal/table"
)

// importing is what the imports share.
type importing struct {
	File string `arg:"" help:"A CSV file, or - for standard input."`
	client

	lines []int // of each row sent
}

func (i *importing) open(c *console, columns ...table.Column) (*table.Reader, error) {
	if i.File == "-" {
		i.File = "standard input"
		r, err := table.NewReader(c.in, columns...)
		return r, i.blame(err)
	}
	file, err := os.Open(i.File)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := table.NewReader(file, columns...)
	return r, i.blame(err)
}

func (i *importing) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", i.File, err)
}

// read calls visit for each row, after checking that the identifying columns are intact.
func (i *importing) read(r *table.Reader, identifying []string, visit func(table.Row) error) error {
	err := r.Each(func(row table.Row) error {
		for _, column := range identifying {
			if cell := row.Get(column); cell == "" {
				return fmt.Errorf("the %s is empty", column)
			} else if table.Rounded(cell) {
				return fmt.Errorf("the %s is a number that a spreadsheet has rounded: export it again, with the column as text", column)
			}
		}
		if len(i.lines) == ingestapi.MaxImportRows {
			return fmt.Errorf("an import has at most %d rows: split the file", ingestapi.MaxImportRows)
		}
		i.lines = append(i.lines, row.Line)
		return visit(row)
	})
	if err == nil && len(i.lines) == 0 {
		err = errors.New("there are no rows below the header")
	}
	return i.blame(err)
}

func (i *importing) store(c *console, noun string, body any) error {
	var counts ingestapi.Imported
	err := i.call(http.MethodPost, "/v1/"+noun+"s/import", nil, body, &counts)
	if problem, ok := errors.AsType[*huma.ErrorModel](err); ok {
		for _, detail := range problem.Errors {
			var row uint
			if _, err := fmt.Sscanf(detail.Location, ingestapi.RowLocation, &row); err == nil && row < uint(len(i.lines)) {
				return i.blame(fmt.Errorf("line %d: %s", i.lines[row], detail.Message))
			}
		}
		if problem.Status == http.StatusRequestEntityTooLarge {
			return i.blame(fmt.Errorf("%s are too many for one import: split the file", counted(len(i.lines), "row")))
		}
	}
	if err == nil {
		c.sayf("Imported %s; %d unchanged.", counted(counts.Changed, noun), counts.Unchanged)
	}
	return err
}

// ignoring lets a file have columns that an import does not read. They are otherwise an error, since one may be a
// misspelt "timezone", or a "revoked" that marks keys which must not work again.
type ignoring struct {
	Ignore []string `placeholder:"COLUMN" help:"Columns of the file to leave out."`
}

var remarkColumn = regexp.MustCompile(`(?i)^(notes?|remarks?|comments?|description|label|name|e-?mail|created([ _]?at)?)$`)

func (g ignoring) check(unread []string, known string) error {
	unread = slices.DeleteFunc(unread, func(name string) bool {
		return remarkColumn.MatchString(name) || slices.ContainsFunc(g.Ignore, func(ignored string) bool { return strings.EqualFold(strings.TrimSpace(ignored), name) })
	})
	if len(unread) == 0 {
		return nil
	}
	return fmt.Errorf("the import reads %s, and not %q: rename such a column, or leave it out with --ignore", known, unread)
}

var accountAliases = []string{"account id", "account name", "customer id", "customer"}

type keysImport struct {
	importing
	ignoring
}

func (k *keysImport) Run(c *console) error {
	r, err := k.open(c,
		table.Column{Name: "account", Aliases: accountAliases, Required: true},
		table.Column{Name: "secret", Aliases: []string{"api key", "key", "token"}, Required: true})
	if err != nil {
		return err
	}
	var unread []string
	for _, at := range r.Others() {
		unread = append(unread, r.Header[at])
	}
	if err := k.check(unread, "account and secret"); err != nil {
		return k.blame(err)
	}
	var body ingestapi.KeyImport
	err = k.read(r, []string{"account", "secret"}, func(row table.Row) error {
		body.Keys = append(body.Keys, ingestapi.NewKey{Account: table.Restored(row.Get("account")), Secret: row.Get("secret")})
		return nil
	})
	if err != nil {
		return err
	}
	return k.store(c, "key", body)
}

type accountsImport struct {
	importing
	ignoring
}

var (
	overrideColumn = regexp.MustCompile(`(?i)^overrides?[:. _]+(.+)$`)
	totalRow       = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum):?$`)
)

func (a *accountsImport) Run(c *console) error {
	r, err := a.open(c,
		table.Column{Name: "account", Aliases: append(slices.Clone(accountAliases), "id"), Required: true},
		table.Column{Name: "plan"}, table.Column{Name: "timezone", Aliases: []string{"tz", "zone"}},
		table.Column{Name: "anchor"}, table.Column{Name: "overrides"},
		table.Column{Name: "since"}) // It is in the output of `accounts list`, and cannot be set.
	if err != nil {
		return err
	}
	var unread []string
	limits := map[int]string{}
	for _, at := range r.Others() {
		if m := overrideColumn.FindStringSubmatch(r.Header[at]); m != nil {
			limits[at] = m[1]
		} else {
			unread = append(unread, r.Header[at])
		}
	}
	if err := a.check(unread, "account, plan, timezone, anchor, overrides and override:LIMIT"); err != nil {
		return a.blame(err)
	}
	var body ingestapi.AccountImport
	err = a.read(r, []string{"account"}, func(row table.Row) error {
		if totalRow.MatchString(row.Get("account")) && row.Get("plan") == "" {
			return errors.New("this looks like a row of totals: remove it, or give it a plan if it is an account")
		}
		patch, err := accountPatch(row, limits)
		body.Accounts = append(body.Accounts, ingestapi.AccountRow{ID: table.Restored(row.Get("account")), AccountPatch: patch})
		return err
	})
	if err != nil {
		return err
	}
	return a.store(c, "account", body)
}

// accountPatch reads a row. limits names the limit that each override column is for, by position.
func accountPatch(row table.Row, limits map[int]string) (ingestapi.AccountPatch, error) {
	patch := ingestapi.AccountPatch{Plan: row.Get("plan"), Timezone: row.Get("timezone"), Overrides: map[string]*ingestapi.Override{}}
	if cell := row.Get("anchor"); cell != "" {
		date, err := table.Date(cell)
		if err != nil {
			return patch, fmt.Errorf("the anchor: %w", err)
		}
		patch.Anchor = date.Format(time.DateOnly)
	}
	for at, name := range limits {
		if row.Cells[at] != "" {
			if err := readOverride(patch.Overrides, name, row.Cells[at]); err != nil {
				return patch, err
			}
		}
	}
	return patch, readOverrides(patch.Overrides, strings.Fields(row.Get("overrides")))
}

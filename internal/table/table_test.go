package table_test

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirmeter/weir/internal/table"
)

func read(text string) (rows []string, err error) {
	r, err := table.NewReader(strings.NewReader(text),
		table.Column{Name: "account", Required: true}, table.Column{Name: "secret", Aliases: []string{"api key"}})
	if err != nil {
		return nil, err
	}
	err = r.Each(func(row table.Row) error {
		rows = append(rows, row.Get("account")+"="+row.Get("secret"))
		return nil
	})
	return rows, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "account,secret\nCafé,007\nb,\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for name, text := range map[string]string{
		"clean":       clean,
		"BOM, CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":          strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16 tabs": utf16,
		"decomposed":  strings.ReplaceAll(clean, "é", "e\u0301"),
		"title":       "sep=;\nKeys, as of May;\n\n" + strings.ReplaceAll(clean, ",", ";"),
		"header":      "API_Key , \"Account\",\n 007 , \"Café\",\n,b,",
		"blank rows":  "account,secret\n\nCafé,007\n,\n  \naccount,secret\nb,\n\n",
	} {
		if rows, err := read(text); err != nil || fmt.Sprint(rows) != "[Café=007 b=]" {
			t.Errorf("%s: %q, %v", name, rows, err)
		}
	}
}

func TestARowIsBounded(t *testing.T) {
	for _, row := range []string{strings.Repeat(",", 2<<20), `"` + strings.Repeat("a,b\n", 1<<19)} {
		if _, err := read("account,secret\na,b\n" + row); err == nil || !strings.Contains(err.Error(), "after line 2 is longer than 1 MiB") {
			t.Errorf("%.10q: %v", row, err)
		}
	}
}

func TestRefusalsNameTheLineAndNoCell(t *testing.T) {
	for text, want := range map[string]string{
		"a,hunter2\n":                          "found no header",
		"account,Account\n":                    "line 1: there are two account columns",
		"account,secret\nCaf\xe9,hunter2\n":    "line 2 is not UTF-8",
		"\naccount,secret\n\na,b,hunter2\n":    "line 4: there are 3 cells and 2 columns",
		"account,secret\na,b\na;hunter2\n":     "line 3: there is 1 cell",
		"account,secret\na,\"hunter2\nb,c\n\n": "line 2: extraneous or missing",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWhatACSVWriterWritesIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	cell := func() string {
		alphabet, text := []rune(",;|\t\n\" aé'"), "<"
		for range random.IntN(6) {
			text += string(alphabet[random.IntN(len(alphabet))])
		}
		return text + ">"
	}
	for range 500 {
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma, w.UseCRLF = rune(",;\t|"[random.IntN(4)]), random.IntN(2) == 0
		account, secret := cell(), cell()
		if err := w.WriteAll([][]string{{"account", "secret"}, {account, secret}}); err != nil {
			t.Fatal(err)
		}
		if rows, err := read(file.String()); err != nil || len(rows) != 1 || rows[0] != account+"="+secret {
			t.Fatalf("%q: %q, %v", file.String(), rows, err)
		}
	}
}

func TestDate(t *testing.T) {
	for _, cell := range []string{"2026-01-31", "2026/1/31", "31.01.2026", "31/01/2026", "1/31/2026 12:00 AM", "31-Jan-2026", "January 31st, 2026", "2026-01-31T00:00:00Z", "20260131"} {
		if date, err := table.Date(cell); err != nil || date.Format(time.DateOnly) != "2026-01-31" {
			t.Errorf("%s: %v, %v", cell, date, err)
		}
	}
	for _, cell := range []string{"01/02/2026", "31/01/26", "2026-02-30", "46053", ""} {
		if date, err := table.Date(cell); err == nil {
			t.Errorf("%s was read as %v", cell, date)
		}
	}
}

func TestCount(t *testing.T) {
	for _, cell := range []string{"1200000", "1,200,000", "1.200.000,00", "1 200 000", "1200000.0", "1_200_000"} {
		if n, err := table.Count(cell); err != nil || n != 1_200_000 {
			t.Errorf("%s: %d, %v", cell, n, err)
		}
	}
	for _, cell := range []string{"1,000", "1.000", "1.5", "-1", "1.2E+06", "12,34", "99999999999999999999", ""} {
		if n, err := table.Count(cell); err == nil {
			t.Errorf("%s was read as %d", cell, n)
		}
	}
}

func TestWrittenCellsStayText(t *testing.T) {
	rows := [][]string{{"=1+1", " @x", "a;-b", "-1.5", "\x1b[2J\u009b\u202e\n"}}
	var sheet, screen strings.Builder
	if err := table.WriteCSV(&sheet, rows); err != nil || sheet.String() != `'=1+1,' @x,a;'-b,-1.5,\x1b[2J\u009b\u202e\n`+"\n" {
		t.Errorf("%q, %v", sheet.String(), err)
	}
	if err := table.WriteText(&screen, rows); err != nil || screen.String() != `=1+1   @x  a;-b  -1.5  \x1b[2J\u009b\u202e\n`+"\n" {
		t.Errorf("%q, %v", screen.String(), err)
	}
}

package billingapi_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/access"
	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api"
	"github.com/weirmeter/weir/internal/api/billingapi"
	"github.com/weirmeter/weir/internal/billing/billingtest"
	"github.com/weirmeter/weir/internal/cli"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/ledger"
)

// The last account, on the second page, has a statement from a later release.
func TestAnExportThatFailsMidwayLeavesNoFile(t *testing.T) {
	s, june := billingtest.Open(t, "plans: {p: {price: {currency: USD, base: 1}}}"), billingtest.At("2026-06-01")
	s.SetNow(june)
	for i := range 1001 {
		s.Register(fmt.Sprintf("a%04d", i), june, accounts.Terms{Plan: "p"})
	}
	expect.NoError(t, s.Ledger.PutStatements(t.Context(), []ledger.StoredStatement{
		{Account: "a1000", Start: june, End: june.AddDate(0, 1, 0), Body: `{"version": 2}`},
	}))
	log := new(expect.Log)
	handler := api.New(access.Tokens{Admin: "token"}, zerolog.New(log))
	billingapi.Query{Books: s.Books}.Mount(handler)
	server := httptest.NewServer(handler)
	defer server.Close()

	var out strings.Builder
	dir := t.TempDir()
	status := cli.Main([]string{"export", "statements", "--out", filepath.Join(dir, "june.csv"), "--api", server.URL, "--admin-token", "token"}, nil, &out, &out)
	expect.Equal(t, "the status", status, 1)
	expect.Contains(t, "the message", out.String(), "the export broke off")
	expect.Contains(t, "the log", log.String(), "has version 2")
	left, _ := os.ReadDir(dir)
	expect.Equal(t, "files left", len(left), 0)
}

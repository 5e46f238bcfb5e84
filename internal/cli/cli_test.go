package cli_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/weirmeter/weir/internal/chdb/chdbtest"
	"github.com/weirmeter/weir/internal/cli"
	"github.com/weirmeter/weir/internal/expect"
	"github.com/weirmeter/weir/internal/service/servicetest"
)

func TestMain(m *testing.M) {
	if os.Getenv(beWeir) != "" {
		os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	chdbtest.Main(m)
}

const policy = "plans:\n  free: {limits: [{name: pace, requests: 2, per: 24h, by: key}]}\n  pro: {}\n"

// weir runs a command line, split at spaces, and returns all that it printed, which must match want.
func weir(t *testing.T, line, stdin string, status int, want string) string {
	t.Helper()
	var out strings.Builder
	if got := cli.Main(strings.Fields(line), strings.NewReader(stdin), &out, &out); got != status || !regexp.MustCompile(want).MatchString(out.String()) {
		t.Fatalf("weir %s: status %d, want %d and %s:\n%s", line, got, status, want, &out)
	}
	return strings.TrimSpace(out.String())
}

// up runs Weir where the client finds it with no flags.
func up(t *testing.T) *servicetest.Weir {
	c := servicetest.Config(t, policy)
	t.Chdir(c.Data)
	c.Data = "weir-data"
	return servicetest.Up(t, c, zerolog.Nop())
}

func write(t *testing.T, name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWithoutAServer(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "good.yaml", policy)
	write(t, "bad.yaml", "plans:\n  free: {limit: []}\n")
	weir(t, "policy check good.yaml", "", 0, "valid: 2 plans, 0 routes, 1 limit")
	weir(t, "policy check good.yaml bad.yaml", "", 1, `bad.yaml:2: .*limit`)
	weir(t, "policy check \x1b[2J", "", 1, `open \\x1b\[2J`)
	weir(t, "", "", 0, "Commands:")
	weir(t, "--version", "", 0, "^weir ")
	weir(t, "usage --format xml", "", 2, "--format must be one of")
	weir(t, "usage", "", 1, "no admin token in ./weir-data")
	write(t, "admin-token", "left-by-a-weir-that-has-stopped")
	weir(t, "usage --data .", "", 1, "no `weir up` is running in .")
}

func TestFromAnAccountToItsUsage(t *testing.T) {
	w := up(t)
	weir(t, "policy show", "", 0, "^"+regexp.QuoteMeta(policy)+"$")
	write(t, "next.yaml", policy+"  scale: {}\n")
	weir(t, "policy apply next.yaml", "", 0, "Version 2 of the policy is in force")
	weir(t, "accounts create =a/b --plan free --timezone Asia/Seoul", "", 0, `=a/b +free +Asia/Seoul`)
	weir(t, "accounts create =a/b --plan pro", "", 1, "exists")
	weir(t, "accounts set typo --plan pro", "", 1, `no account "typo"`)
	weir(t, "accounts override =a/b pace=9", "", 0, "pace=9")
	weir(t, "accounts override =a/b pace=none -o json", "", 0, `"overrides": \{\}`)
	weir(t, "accounts show =a/b", "", 0, `^ACCOUNT.*\n.*\n.*pace=9.*\n.*\n$`)

	old := weir(t, "keys create =a/b -q", "", 0, `^weir_\w+\n$`)
	id := regexp.MustCompile(`key_\w+`).FindString(weir(t, "keys list =a/b", "", 0, "active"))
	status := func(secret string, want int) {
		t.Helper()
		if got := w.Get("/", secret); got.Status != want {
			t.Fatalf("got %+v, want %d", got, want)
		}
	}
	status(old, http.StatusOK)
	weir(t, "keys rotate "+id+" --grace 1h --secret -", "chosen\n", 0, "chosen")
	status("chosen", http.StatusOK)
	status("chosen", http.StatusTooManyRequests) // Rotating gave no fresh allowance.
	status(old, http.StatusTooManyRequests)
	weir(t, "keys list", "", 0, id+".*expiring")
	weir(t, "keys revoke "+id, "", 0, "revoked")
	expect.Eventually(t, "the old key is refused", func() bool { return w.Get("/", old).Status == http.StatusUnauthorized })

	const usage = "usage --from 2026-01-01 --group-by account -o csv"
	expect.Eventually(t, "the usage shows", func() bool {
		return strings.HasSuffix(weir(t, usage, "", 0, "^start,end,account,requests\n"), ",'=a/b,2")
	})
	weir(t, "accounts import -", weir(t, "accounts list -o csv", "", 0, "'=a/b"), 0, "Imported 0 accounts; 1 unchanged")

	link := regexp.MustCompile(`weirlink_\S+`).FindString(weir(t, "link =a/b", "", 0, "/portal/#"))
	me := func() int { return servicetest.Call(t, http.MethodGet, "http://"+w.API+"/v1/me", link, "").Status }
	expect.Equal(t, "a link", me(), http.StatusOK)
	weir(t, "link =a/b --revoke", "", 0, "revoked")
	expect.Equal(t, "a revoked link", me(), http.StatusUnauthorized)

	t.Setenv("WEIR_ADMIN_TOKEN", "wrong")
	weir(t, "usage", "", 1, "refused the admin token")
}

func TestImports(t *testing.T) {
	w := up(t)
	const accounts = "\ufeffCustomers\r\n\r\nID;Plan;Time Zone;Anchor;OVERRIDE:PACE;Notes\r\n007;free;Europe/Paris;31.01.2026;1 000;x\r\nb;pro;;;;\r\n"
	weir(t, "accounts import -", accounts+"c;gold;;;;\r\n", 1, `line 6: there is no plan "gold"`)
	weir(t, "accounts import -", accounts+"Total;;;;1000;\r\n", 1, "line 6: this looks like a row of totals")
	weir(t, "accounts import -", "account,timezon\nb,UTC\n", 1, `not \["timezon"\]`)
	weir(t, "accounts import -", accounts, 0, "Imported 2 accounts; 0 unchanged")
	listed := weir(t, "accounts list -o csv", "", 0, "007,free,Europe/Paris,2026-01-31,pace=1000,")
	weir(t, "accounts import -", listed, 0, "Imported 0 accounts; 2 unchanged")

	write(t, "keys.csv", "API Key,Account,Team\nfirst,007,x\n\nsecond,b,y\n")
	weir(t, "keys import keys.csv", "", 1, "--ignore")
	weir(t, "keys import keys.csv --ignore team", "", 0, "Imported 2 keys; 0 unchanged")
	weir(t, "keys import keys.csv --ignore team", "", 0, "Imported 0 keys; 2 unchanged")
	weir(t, "keys import -", "account,secret\nb,1.23457E+15\n", 1, "line 2: the secret is a number that a spreadsheet has rounded")
	if got := w.Get("/", "first"); !strings.Contains(got.Body, `"account":"007"`) || got.Header.Get("X-RateLimit-Limit") != "1000" {
		t.Fatalf("an imported key: %+v", got)
	}
}

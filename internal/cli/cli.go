// Package cli is the weir command.
package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/weirmeter/weir/internal/service/daemon"
	"github.com/weirmeter/weir/internal/table"
)

type commands struct {
	daemon.VersionFlag
	Up       upCommand       `cmd:"" help:"Run the proxy, the API and the ledger. With no flags, run a demo."`
	Demo     demoCommand     `cmd:"" help:"Run Weir on made-up traffic, in a scratch folder, to try the dashboard."`
	Policy   policyCommand   `cmd:"" help:"Check, apply and show the policy."`
	Accounts accountsCommand `cmd:"" help:"Manage accounts."`
	Keys     keysCommand     `cmd:"" help:"Manage API keys."`
	Usage    usageCommand    `cmd:"" help:"Show what was metered."`
	Link     linkCommand     `cmd:"" help:"Make a signed link to one account's page, for its customer."`
	meteringCommands
	analyticsCommands
	billingCommands
	upkeepCommands
}

// A console is a command's standard streams. Results go to out, and remarks to err.
type console struct {
	in       io.Reader
	out, err io.Writer
}

func (c *console) sayf(format string, args ...any)  { printf(c.out, format, args...) }
func (c *console) notef(format string, args ...any) { printf(c.err, format, args...) }

// printf writes a line, or several, that cannot command a terminal.
func printf(w io.Writer, format string, args ...any) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), "\n") {
		fmt.Fprintln(w, table.Printable(line))
	}
}

// exit carries kong's wish to end, after --help or --version, up to Main.
type exit int

// Main runs one command and returns its exit status: 1 for a failure, and 2 for a wrong command line.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) (status int) {
	defer func() {
		if r := recover(); r != nil {
			code, ok := r.(exit)
			if !ok {
				panic(r)
			}
			status = int(code)
		}
	}()
	c := &console{stdin, stdout, stderr}
	parser := kong.Must(new(commands), append(daemon.Options("weir", "Rate limits, quotas and usage billing for APIs."),
		kong.Writers(stdout, stderr), kong.Exit(func(code int) { panic(exit(code)) }), kong.Bind(c))...)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		c.notef("weir: %v\nAdd --help to see what the command takes.", err)
		return 2
	}
	if err := command.Run(); err != nil {
		c.notef("weir: %v", err)
		return 1
	}
	return 0
}

package cli

type billingCommands struct{}

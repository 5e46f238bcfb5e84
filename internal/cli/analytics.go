package cli

type analyticsCommands struct{}

package cli

type meteringCommands struct{}

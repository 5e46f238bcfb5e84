package daemon

import (
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/alecthomas/kong"
)

//go:embed completion
var completionScripts embed.FS

// A completionFlag prints a script that knows every command and flag of the program, and exits.
type completionFlag string

func (completionFlag) BeforeReset(command *kong.Context, at *kong.Path) error {
	scripts := template.Must(template.New("").Funcs(template.FuncMap{
		"quote":     strings.NewReplacer(`'`, `'\''`).Replace,
		"quoteFish": strings.NewReplacer(`'`, `\'`, `\`, `\\`).Replace,
		"join":      strings.Join,
	}).ParseFS(completionScripts, "completion/*"))
	shell := fmt.Sprint(command.FlagValue(at.Flag))
	script := scripts.Lookup(shell + ".tmpl")
	if script == nil {
		return fmt.Errorf("--completion takes bash, zsh or fish, and not %q", shell)
	}
	err := script.Execute(command.Stdout, map[string]any{"Program": command.Model.Name, "Places": places(command.Model.Node, "")})
	if err == nil {
		command.Exit(0)
	}
	return err
}

// A place is a command, named by its words with a slash before each, and what may follow it.
type place struct {
	Path            string
	Commands, Flags []word
	// Values are the choices for its arguments. With neither these nor commands, files are offered.
	Values []string
}

type word struct {
	Name, Help string
	TakesValue bool
	Values     []string
}

func places(command *kong.Node, path string) []place {
	all := []place{{Path: path}}
	for _, group := range command.AllFlags(true) {
		for _, f := range group {
			all[0].Flags = append(all[0].Flags, word{f.Name, firstSentence(f.Help), !f.IsBool(), choices(f.Value)})
		}
	}
	for _, argument := range command.Positional {
		all[0].Values = append(all[0].Values, choices(argument)...)
	}
	for _, child := range command.Children {
		if !child.Hidden {
			all[0].Commands = append(all[0].Commands, word{Name: child.Name, Help: firstSentence(child.Help)})
			all = append(all, places(child, path+"/"+child.Name)...)
		}
	}
	return all
}

func choices(v *kong.Value) []string { return strings.Fields(strings.ReplaceAll(v.Enum, ",", " ")) }

func firstSentence(help string) string {
	first, _, _ := strings.Cut(help, ". ")
	return strings.TrimSuffix(first, ".")
}

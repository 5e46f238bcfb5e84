package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/weirmeter/weir/internal/accounts"
	"github.com/weirmeter/weir/internal/api/ingestapi"
	"github.com/weirmeter/weir/pkg/policy"
)

type policyCommand struct {
	Check policyCheck `cmd:"" help:"Find the mistakes in a policy file. It needs no server."`
	Apply policyApply `cmd:"" help:"Put a policy file in force."`
	Show  policyShow  `cmd:"" help:"Print the policy in force."`
}

type policyCheck struct {
	Files []string `arg:"" name:"file" help:"Policy files."`
}

func (p *policyCheck) Run(c *console) error {
	var faults []error
	for _, file := range p.Files {
		rules, err := policy.Load(file)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		if err := accounts.CheckPolicy(rules); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", file, err))
			continue
		}
		c.sayf("%s is valid: %s, %s, %s.", file,
			counted(len(rules.Plans), "plan"), counted(len(rules.Routes), "route"), counted(len(rules.Limits), "limit"))
	}
	return errors.Join(faults...)
}

type policyApply struct {
	File string `arg:"" help:"The policy file."`
	client
}

func (p *policyApply) Run(c *console) error {
	rules, err := policy.Load(p.File)
	if err != nil {
		return err
	}
	var applied ingestapi.AppliedPolicy
	if err := p.call(http.MethodPut, "/v1/policy", nil, rules.Source, &applied); err != nil {
		return err
	}
	if applied.Changed {
		c.sayf("Version %d of the policy is in force.", applied.Version)
	} else {
		c.sayf("Version %d of the policy was already in force.", applied.Version)
	}
	return nil
}

type policyShow struct {
	Number int `arg:"" optional:"" name:"version" help:"An earlier version, counting from 1."`
	client
}

func (p *policyShow) Run(c *console) error {
	query := params()
	if p.Number != 0 {
		query.Set("version", strconv.Itoa(p.Number))
	}
	var text []byte
	if err := p.call(http.MethodGet, "/v1/policy", query, nil, &text); err != nil {
		return err
	}
	if isTerminal(c.out) {
		c.sayf("%s", strings.TrimSuffix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n"))
		return nil
	}
	_, err := c.out.Write(text) // A file gets the very bytes that were applied.
	return err
}

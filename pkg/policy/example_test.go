package policy_test

import (
	"fmt"
	"log"
	"net/url"

	"github.com/weirmeter/weir/pkg/policy"
)

func ExampleParse() {
	_, err := policy.Parse("policy.yaml", []byte(`plans:
  free:
    limits:
      - {name: minute, reqests: 60, per: 1m}
      - {name: hourly, requests: 900, per: hour}
`))
	fmt.Println(err)
	// Output:
	// policy.yaml:4: unknown field "reqests" in a limit; did you mean "requests"?
	// policy.yaml:5: per: "hour" is not a duration; did you mean "1h"?
}

func ExamplePolicy_Match() {
	p, err := policy.Load("../../examples/compute-units.yaml")
	if err != nil {
		log.Fatal(err)
	}
	m, err := p.Match("POST", "api.example.com", &url.URL{Path: "/rpc"})
	if err != nil {
		log.Fatal(err)
	}
	q, err := m.Quote([]byte(`[{"method": "eth_call"}, {"method": "eth_sendRawTransaction"}]`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Route.Pattern, q.Calls, q.CU, q.Throughput)
	// Output: POST /rpc 2 66 276
}

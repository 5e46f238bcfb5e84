// Package worked runs the worked examples of billing through `weir up`, from a request to its statement and webhooks.
package worked

// Package e2e tests Weir's programs as real processes, on loopback. docs/contributing.md says how to run it.
package e2e

// Package e2e tests Weir's programs as real processes, on loopback. docs/testing.md says how to run it.
package e2e

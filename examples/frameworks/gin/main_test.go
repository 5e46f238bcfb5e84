package main

import (
	"testing"

	"github.com/weirmeter/weir/examples/frameworks/demo/demotest"
)

func TestReachesItsLimit(t *testing.T) { demotest.ReachesItsLimit(t, routes) }

// Package meter is the arithmetic of Weir's limits, and the protocol that makes a fleet of edges act as one limiter.
//
// An [Edge] admits or refuses requests from its own memory. On its own it is an exact limiter. In a fleet it also hands
// its charges to the log ([Edge.Drain]), sends a [Report] to the [Reconciler] and takes an [Update] back.
//
// Time is always an argument, and neither state machine holds a goroutine or a socket, so a simulator can drive the code
// that runs in production. [Clock] is the source of time to use outside tests.
package meter

package proxy

import "time"

// Hurry shortens the waits for a stalled client and for the upstream's headers.
func (p *Proxy) Hurry(stall, response time.Duration) {
	p.stallWait, p.transport.ResponseHeaderTimeout = stall, response
}

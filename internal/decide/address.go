package decide

import (
	"hash/maphash"
	"net/netip"
	"sync/atomic"

	"github.com/weirmeter/weir/internal/clientip"
)

// peerAddr and clientHash work when first asked, since an edge with no ledger seldom needs them.
func (c *Check) peerAddr() netip.Addr {
	if !c.peer.IsValid() {
		c.peer = clientip.Parse(c.Peer)
	}
	return c.peer
}

func (c *Check) clientHash() uint64 {
	if !c.located {
		c.located, c.event.IP = true, c.locate()
	}
	return c.event.IP
}

func (c *Check) locate() uint64 {
	if len(c.Rules.TrustedProxies) > 0 || c.caller == nil || c.caller == &c.Rules.anonymous {
		return c.hashClient()
	}
	memo, peer := &c.caller.lastPeer, maphash.String(c.d.callers.proofSeed, clientip.Host(c.Peer))|1
	hash := memo.hash.Load()
	if memo.proof.Load() != hash^peer {
		hash = c.hashClient()
		memo.hash.Store(hash)
		memo.proof.Store(hash ^ peer)
	}
	return hash
}

func (c *Check) hashClient() uint64 {
	client := c.peerAddr()
	if proxies := c.Rules.TrustedProxies; len(proxies) > 0 {
		client = clientip.Resolve(client, c.Header["X-Forwarded-For"], proxies.Contains)
	}
	return c.Rules.Hasher.IP(client)
}

// A peerMemo is the hash of the address that a caller last came from, which is where it mostly comes from next.
type peerMemo struct {
	// proof binds hash to the peer's text, so that the halves of two writes are never taken for one.
	hash, proof atomic.Uint64
}

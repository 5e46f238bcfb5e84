package clientip_test

import (
	"net/netip"
	"testing"

	"github.com/weirmeter/weir/internal/clientip"
)

var trusted = netip.MustParsePrefix("10.0.0.0/8").Contains

var chains = []struct {
	peer  string
	lines []string
	want  string
}{
	{"192.0.2.1:80", []string{"198.51.100.1"}, "192.0.2.1"},
	{"10.0.0.1:80", nil, "10.0.0.1"},
	{"10.0.0.1:80", []string{"203.0.113.9, 198.51.100.1, 10.0.0.2"}, "198.51.100.1"},
	{"10.0.0.1:80", []string{"203.0.113.9", "198.51.100.1,", "", "10.0.0.2"}, "198.51.100.1"},
	{"10.0.0.1:80", []string{"10.0.0.3,10.0.0.2"}, "10.0.0.3"},
	{"10.0.0.1:80", []string{"203.0.113.9, unknown"}, "10.0.0.1"},
	{"[::ffff:10.0.0.1]:80", []string{"::ffff:198.51.100.1"}, "198.51.100.1"},
	{"10.0.0.1", []string{"198.51.100.1:4711"}, "198.51.100.1"},
	{"10.0.0.1:80", []string{"[2001:DB8::1%eth0]:4711"}, "2001:db8::1"},
	{"::1.2.3.4", nil, "::102:304"},
	{"1::2", nil, "1::2"},
	{"@", []string{"198.51.100.1"}, "invalid IP"},
}

func TestResolve(t *testing.T) {
	for _, c := range chains {
		if got := clientip.Resolve(clientip.Parse(c.peer), c.lines, trusted); got.String() != c.want {
			t.Errorf("%s forwarding %q: got %s, want %s", c.peer, c.lines, got, c.want)
		}
	}
}

// Whatever a client writes, it is the address that the trusted proxy appends that counts.
func FuzzResolve(f *testing.F) {
	for _, c := range chains {
		for _, line := range c.lines {
			f.Add(line)
		}
	}
	proxy, client := clientip.Parse("10.0.0.1"), clientip.Parse("192.0.2.7")
	f.Fuzz(func(t *testing.T, forged string) {
		for _, lines := range [][]string{{forged + ", 192.0.2.7"}, {forged, "192.0.2.7"}} {
			if got := clientip.Resolve(proxy, lines, trusted); got != client {
				t.Fatalf("%q gave %s", lines, got)
			}
		}
		if got := clientip.Resolve(client, []string{forged}, trusted); got != client {
			t.Fatalf("an untrusted peer's %q gave %s", forged, got)
		}
		if got := clientip.Resolve(proxy, []string{forged}, trusted); !got.IsValid() || got.Is4In6() || got.Zone() != "" {
			t.Fatalf("%q gave %s, which is not an address in its one spelling", forged, got)
		}
	})
}

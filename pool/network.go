package pool

import "github.com/denopool/denopool/internal/netpolicy"

// Network says which hosts scripts may fetch from. The zero value is [DenyAll].
//
// A pattern is a host with an optional port; without one it matches any port.
// Case and a final dot do not matter.
//
//	example.com          that name
//	*.example.com        one label before it, so not example.com itself
//	api-*.example.com    * and [a-z] match within a label
//	10.0.0.*:8080        also 172.1[6-9].*.* and 10.0.0.0/8
//	2001:db8::*          that /64; also fc00::/7 and [2001:db8::1]:443
//	*:443                any host
//
// A Network with a malformed pattern grants nothing, and whatever is given it
// fails with the reason that [Network.Err] reports.
type Network struct{ policy netpolicy.Policy }

// DenyAll gives scripts no network.
func DenyAll() Network { return Network{} }

// AllowAll lets scripts fetch from any host, this machine and its private networks included.
func AllowAll() Network { return Network{netpolicy.AllowAll()} }

// Allow lets scripts fetch only from hosts that match a pattern as the URL
// writes them. An allowed name may resolve to any address: see [Network.Except].
func Allow(patterns ...string) Network { return Network{netpolicy.Allow(patterns...)} }

// Deny lets scripts fetch from all hosts but those that match a pattern. A
// denied address is also denied through any name or other spelling of it.
// 0.0.0.0 and [::] stand for every address of this machine, as for a listener.
func Deny(patterns ...string) Network { return Network{netpolicy.Deny(patterns...)} }

// Except returns n without the hosts that [Deny] would refuse for patterns.
func (n Network) Except(patterns ...string) Network { return Deny(patterns...).Within(n) }

// Within returns the network that both n and outer allow.
func (n Network) Within(outer Network) Network { return Network{n.policy.Within(outer.policy)} }

// Err reports a malformed pattern, with the reason.
func (n Network) Err() error { return n.policy.Err() }

// String describes the network in normal form, such as "allow *.example.com".
func (n Network) String() string { return n.policy.String() }

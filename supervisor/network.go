package supervisor

import (
	"github.com/denopool/denopool/bootstrap_js"
	"github.com/denopool/denopool/internal/netpolicy"
)

// networkFlags gives Deno's flags for a policy: none if it denies everything.
func networkFlags(p netpolicy.Policy) []string {
	if p.DeniesAll() {
		return nil
	}
	// The gateway needs a permission set of its own, which is an unstable option.
	return append(p.Flags(), "--unstable-worker-options")
}

// networkSetup gives the argument of setUp in bootstrap_js/src/net.
func networkSetup(p netpolicy.Policy, rootCAs []byte) any {
	if p.DeniesAll() {
		return nil
	}
	rules := p.Rules()
	return map[string]any{
		"source": bootstrap_js.Gateway,
		"settings": map[string]any{
			"allow":         append([]string{}, rules.Allow...),
			"deny":          rules.Deny,
			"ipv4OnlyPorts": append([]int{}, rules.IPv4OnlyPorts...),
			"rootCAs":       string(rootCAs),
		},
	}
}

package netpolicy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type verdict struct{ Rules, Flags bool }

// judge asks the gateway's own matcher, in a Deno started with the policy's flags.
func judge(t *testing.T, p Policy, hosts []string) []verdict {
	t.Helper()
	require.NoError(t, p.Err())
	urls := make([]string, len(hosts))
	for i, host := range hosts {
		if urls[i] = host; !strings.Contains(host, "://") {
			urls[i] = "http://" + host
		}
	}
	input, err := json.Marshal(map[string]any{"rules": p.Rules(), "urls": urls})
	require.NoError(t, err)
	var stderr bytes.Buffer
	cmd := exec.Command("deno", slices.Concat([]string{"run", "--no-prompt", "--no-config"}, p.Flags(), []string{"testdata/judge.js"})...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	var verdicts []verdict
	require.NoError(t, json.Unmarshal(output, &verdicts))
	require.Len(t, verdicts, len(hosts))
	return verdicts
}

func TestMatching(t *testing.T) {
	cases := []struct {
		policy          Policy
		admits, refuses string
	}{
		{Allow("Example.COM."), "example.com EXAMPLE.com. example.com:8080 https://example.com", "a.example.com example.com.evil.test examplexcom example.com@evil.test"},
		{Allow("*.example.com"), "a.example.com A-1.example.com.:81", "example.com .example.com a.b.example.com aexample.com"},
		{Allow("api-*.example.com", "a.*.test", "node[1-3a].test"), "api-eu.example.com a.b.test node2.test nodea.test", "api.example.com api-a.b.example.com x.api-a.example.com a.b.c.test node4.test"},
		{Allow("example.com:443", "plain.test:80"), "https://example.com example.com:443 plain.test", "example.com example.com:4430 https://plain.test"},
		{Allow("bücher.example"), "BÜCHER.example xn--bcher-kva.example", "bucher.example"},
		{Allow("10.0.0.*"), "10.0.0.0 10.0.0.255:1 167772161 0xa.0.0.1 [::ffff:10.0.0.1]", "10.0.1.1 110.0.0.1 10.0.0.evil.test [64:ff9b::10.0.0.1]"},
		{Allow("172.1[6-9].*.*"), "172.16.0.1 172.19.255.255", "172.15.0.1 172.20.0.1 172.1.0.1 172.160.0.1"},
		{Allow("10.0.0.*:8080"), "10.0.0.7:8080", "10.0.0.7 10.0.0.7:8081 10.0.1.7:8080"},
		{Allow("10.*.*.1", "192.168.1*.5"), "10.200.3.1 192.168.1.5 192.168.19.5 192.168.199.5", "10.200.3.2 192.168.2.5 192.168.200.5"},
		{Allow("2001:db8::*"), "[2001:db8::1] [2001:DB8:0:0:a:b:c:d]:1", "[2001:db8:0:1::1] [2001:db9::1] 32.1.13.184"},
		{Allow("2001:db8:*", "fd00::5:*"), "[2001:db8:ffff::1] [fd00::5:ffff]", "[2001:db9::] [fd00::6:0]"},
		{Allow("[2001:db8::1]:443", "[fc00::/7]:80"), "https://[2001:db8:0::1] [fdff::1]", "[2001:db8::1] [fe00::1] https://[fc00::1]"},
		{Allow("10.1.2.3/12", "::ffff:192.0.2.0/120"), "10.15.0.1 192.0.2.9", "10.16.0.1 192.0.3.9"},
		{Allow("::/0"), "[::1] [2001:db8::1]", "10.0.0.1 [::ffff:10.0.0.1] example.com"},
		{Allow("*:443"), "https://example.com https://10.0.0.1 https://[::1]", "example.com"},
		{Allow("*.*", "unix:80"), "a.test unix", "a.b.test 10.0.0.1 [::1] localhost"},
		{Deny("*.example.com"), "example.com a.b.example.com", "a.example.com a.example.com.. A.EXAMPLE.com:1"},
		{Deny("10.0.0.0/8"), "11.0.0.1 example.com [2001:db8::a00:1]", "10.1.2.3 012.1.2.3 10.66051 １０.1.2.3 [::ffff:a01:203] [64:ff9b::a01:203]"},
		{Deny("127.0.0.1:9081"), "127.0.0.1:9082 127.0.0.2:9081", "127.1:9081 0:9081 0.0.0.0:9081 [::]:9081 [::1]:9081 [::ffff:0:0]:9081"},
		{Deny("::1"), "127.0.0.1", "[::1] [0::0:1] [::]"},
		{Deny("[::]:9081"), "192.0.2.200:9081 127.0.0.1:9082", "127.9.9.9:9081 0.0.0.0:9081 [::1]:9081"},
		{Deny("fc00::/7", "*:25"), "[2001:db8::1] example.com", "[fd00::1] example.com:25 10.0.0.1:25"},
		{Deny("b.example.com").Within(Allow("*.example.com")), "a.example.com", "b.example.com other.test"},
		{Allow("a.example.com", "other.test").Within(Allow("*.example.com")), "a.example.com", "b.example.com other.test"},
		{AllowAll().Within(Allow("a.test")), "a.test", "b.test"},
	}
	for _, c := range cases {
		t.Run(c.policy.String(), func(t *testing.T) {
			admits := strings.Fields(c.admits)
			hosts := append(admits, strings.Fields(c.refuses)...)
			for i, got := range judge(t, c.policy, hosts) {
				if i < len(admits) {
					assert.Equal(t, verdict{Rules: true, Flags: true}, got, hosts[i])
				} else {
					assert.False(t, got.Rules, hosts[i])
				}
			}
		})
	}
}

func TestIPv4PatternsAgreeWithGlobMatchingAndFlags(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	labels := []string{"*", "1", "20", "1*", "2[0-4]", "[1-3]", "*5", "1[6-9]"}
	values := []byte{0, 1, 2, 3, 5, 10, 16, 19, 20, 24, 25, 100, 199, 205, 255}
	for range 12 {
		glob := fmt.Sprintf("10.%s.%s.%s", labels[random.IntN(8)], labels[random.IntN(8)], labels[random.IntN(8)])
		var hosts []string
		for range 2000 {
			hosts = append(hosts, netip.AddrFrom4([4]byte{10, values[random.IntN(15)], values[random.IntN(15)], values[random.IntN(15)]}).String())
		}
		p := Allow(glob)
		_, exact := p.terms.allow[0][0].hosts.entries()
		for i, got := range judge(t, p, hosts) {
			want := globMatches(glob, hosts[i])
			require.Equal(t, want, got.Rules, "%s against %s", hosts[i], glob)
			if want || exact {
				require.Equal(t, want, got.Flags, "%s against the flags of %s", hosts[i], glob)
			}
		}
	}
}

func TestLongestListsStartAndMatch(t *testing.T) {
	names := make([]string, maxPatterns)
	for i := range names {
		names[i] = fmt.Sprintf("host-%d.example.com", i)
	}
	hosts := []string{"host-9999.example.com", "host-10000.example.com"}
	allowed, denied := judge(t, Allow(names...), hosts), judge(t, Deny(names...), hosts)
	assert.Equal(t, []bool{true, false, false, true}, []bool{allowed[0].Rules, allowed[1].Rules, denied[0].Rules, denied[1].Rules})
}

package netpolicy

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFlags(t *testing.T) {
	cases := []struct {
		policy Policy
		want   string
	}{
		{Policy{}, ""},
		{Allow(), ""},
		{Deny("*"), ""},
		{AllowAll(), "--allow-net"},
		{Allow("a.test", "*"), "--allow-net"},
		{Deny(), "--allow-net"},
		{Allow("B.test.", "a.test:443", "b.test"), "--allow-net=a.test:443,b.test"},
		{Allow("api-*.example.com", "*.example.com", "a.*.test:1"), "--allow-net=*.example.com,*.test:1"},
		{Allow("10.0.0.*:8080", "172.1[6-9].*.*", "2001:db8::1"), "--allow-net=10.0.0.0/24:8080,172.16.0.0/14,[2001:db8::1]"},
		{Allow("10.0.[1-3].*"), "--allow-net=10.0.1.0/24,10.0.2.0/23"},
		{Allow("10.*.*.1"), "--allow-net=10.0.0.0/8"},
		{Allow("a.test", "2001:db8::*"), "--allow-net"},
		{Deny("*.example.com", "a.test", "10.*.*.*", "fc00::/7"), "--allow-net --deny-net=10.0.0.0/8,a.test"},
		{Deny("127.0.0.0/8:80"), "--allow-net --deny-net=0.0.0.0:80,127.0.0.0/8:80,[::1]:80,[::]:80"},
		{Allow("b.test").Within(Allow("a.test")), "--allow-net=a.test"},
		{Deny("10.0.0.1").Within(Allow("a.test")), "--allow-net=a.test --deny-net=10.0.0.1"},
		{AllowAll().Within(Policy{}), ""},
	}
	for _, c := range cases {
		require.NoError(t, c.policy.Err())
		assert.Equal(t, c.want, strings.Join(c.policy.Flags(), " "), c.policy.String())
	}
}

func TestNamesConnectOverIPv4WhereAnIPv6AnswerCouldHideADeniedAddress(t *testing.T) {
	assert.Empty(t, Deny("a.test", "*:25", "2001:db8::1").Rules().IPv4OnlyPorts)
	assert.Equal(t, []int{0}, Deny("10.0.0.1").Rules().IPv4OnlyPorts)
	assert.Equal(t, []int{80, 81, 82}, Deny("127.0.0.1:80", "10.*.0.1:81", "[fc00::/7]:82").Rules().IPv4OnlyPorts)
}

func TestSpellingsOfOnePolicyShareAKey(t *testing.T) {
	p := Allow("a.test", "10.0.0.0/24", "[2001:db8::1]")
	assert.Equal(t, p.Key(), Allow("10.0.0.*", "2001:DB8:0::1", "A.TEST.:*", "a.test").Key())
	assert.Equal(t, p.Key(), p.Within(p).Within(AllowAll()).Key())
	assert.NotEqual(t, p.Key(), Deny("a.test", "10.0.0.0/24", "[2001:db8::1]").Key())
}

var malformed = map[string]string{
	"":                               "empty",
	"a.test,b.test":                  "comma",
	"a.test --allow-read":            "white space",
	"a.test\n":                       "white space",
	"--allow-all":                    "hyphen",
	"a=b":                            "only letters",
	"a\x00.test":                     "only letters",
	"a，b.test":                       "only letters",
	"user@a.test":                    "only letters",
	"a[.test":                        "only letters",
	"https://a.test":                 "URL",
	"a.test/path":                    "no path",
	"unix:/run/socket":               "port",
	"a.test:0":                       "port",
	"a.test:65536":                   "port",
	"a.test:":                        "port",
	":80":                            "no host",
	"*.":                             "no name",
	".example.com":                   "empty label",
	"a..test":                        "empty label",
	"**.example.com":                 "one label",
	"*a*b*c*.test":                   "wildcards",
	"bü*.test":                       "international",
	"a[9-0].test":                    "upwards",
	"a[0-z].test":                    "upwards",
	"10.0.0":                         "four decimal parts",
	"10.*":                           "four decimal parts",
	"2130706433":                     "four decimal parts",
	"0x7f.0.0.1":                     "four decimal parts",
	"10.0.0.256":                     "0 to 255",
	"010.0.0.1":                      "leading zeros",
	"10.0.0.0/33":                    "CIDR",
	"2001:*::1":                      "IPv6",
	"fe80::1%eth0":                   "IPv6",
	"[::1":                           "brackets",
	strings.Repeat("a", 64):          "longer than 63",
	strings.Repeat("ab.", 90) + "c":  "longer than 253",
	strings.Repeat("a", 1<<20) + ".": "longer than 1024",
}

func TestMalformedPatternsAreRefusedAndGrantNothing(t *testing.T) {
	for text, reason := range malformed {
		for _, p := range []Policy{Allow("a.test", text), Deny(text), Deny(text).Within(AllowAll()), Policy{}.Within(Allow(text))} {
			assert.ErrorContains(t, p.Err(), reason)
			assert.ErrorContains(t, p.Err(), fmt.Sprintf("%.300q", text))
			assert.Empty(t, p.Flags())
			assert.True(t, p.DeniesAll())
		}
	}
}

func TestDenialsThatTheFlagsCannotHoldAreRefused(t *testing.T) {
	assert.ErrorContains(t, Deny("10.*.*.1").Err(), "separate ranges")
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprintf("10.%d.*.1", i))
	}
	assert.ErrorContains(t, Deny(many...).Err(), "KiB")
	assert.ErrorContains(t, Allow(make([]string, maxPatterns+1)...).Err(), "limit")
}

func FuzzPattern(f *testing.F) {
	for _, text := range strings.Fields("example.com *.example.com api-*.a.test:1 172.1[6-9].*.* 10.0.0.0/8:80 2001:db8::* [::1]:80 [fc00::]/7 bücher.test *:443") {
		f.Add(text)
	}
	for text := range malformed {
		f.Add(text[:min(len(text), 300)])
	}
	const entry = `(?:(?:\*\.)?[a-z0-9_][a-z0-9_.-]*(?:/[0-9]+)?|\[[0-9a-f:]+\])(?::[0-9]+)?`
	flagSyntax := regexp.MustCompile(`^--(?:allow|deny)-net(?:=` + entry + `(?:,` + entry + `)*)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePattern(text)
		if err != nil {
			require.Empty(t, append(Allow(text).Flags(), Deny(text).Flags()...))
			return
		}
		again, err := parsePattern(p.String())
		require.NoError(t, err)
		require.Equal(t, p, again)
		_, err = regexp.Compile(list{p}.regexp())
		require.NoError(t, err)
		flags := Allow(text).Flags()
		require.Len(t, flags, 1)
		if _, isGlob := p.hosts.(*ipv4Glob); !isGlob {
			require.NotContains(t, flags[0], ",")
		}
		for _, flag := range append(flags, Deny(text).Flags()...) {
			require.Regexp(t, flagSyntax, flag)
		}
	})
}

package integration_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/denopool/denopool/pool"
)

const fetchTextScript = `export const get = async (url) => (await fetch(url)).text()`

func TestNetworkIsDeniedByDefault(t *testing.T) {
	site := startGuardSite(t, "127.0.0.1", nil)
	p := guardedPool(t, pool.Config{}, fetchTextScript)
	require.ErrorIs(t, guardError(t, p, "get", site.URL), pool.ErrDenied)
	assert.Equal(t, "local", guardResult[string](t, p, "get", "data:,local"))
	assert.Empty(t, p.Workers()[0].NetFlags)
	assert.Zero(t, site.Connections.Load())
}

func TestNetworkAllowListAdmitsOnlyItsHostsAndPorts(t *testing.T) {
	allowed, otherPort, otherHost := startGuardSite(t, "127.0.0.1", nil), startGuardSite(t, "127.0.0.1", nil), startGuardSite(t, "127.0.1.1", nil)
	network := pool.Allow(fmt.Sprintf("127.0.0.*:%d", allowed.Port), fmt.Sprintf("127.0.0.1:%d", otherHost.Port))
	p := guardedPool(t, pool.Config{Network: network}, fetchTextScript)

	assert.Equal(t, "ok", guardResult[string](t, p, "get", allowed.URL))
	for _, refused := range []string{otherPort.URL, otherHost.URL, allowed.at("localhost"), "http://" + allowed.Address + "@" + otherPort.Address} {
		assert.ErrorIs(t, guardError(t, p, "get", refused), pool.ErrDenied, refused)
	}
	assert.ErrorContains(t, guardError(t, p, "get", otherPort.URL), otherPort.Address)
	assert.Zero(t, otherPort.Connections.Load()+otherHost.Connections.Load())
	assert.Contains(t, p.Workers()[0].NetFlags[0], fmt.Sprintf("127.0.0.0/24:%d", allowed.Port))
}

func TestNetworkMatchIsExactWhereFlagsAreWider(t *testing.T) {
	site := startGuardSite(t, "127.0.0.1", nil)
	p := guardedPool(t, pool.Config{Network: pool.Allow("*.localhost")}, fetchTextScript)
	require.Contains(t, p.Workers()[0].NetFlags, "--allow-net=*.localhost") // to Deno, also the apex
	assert.ErrorIs(t, guardError(t, p, "get", site.at("localhost")), pool.ErrDenied)
	assert.Zero(t, site.Connections.Load())

	text, err := pool.Call[string](t.Context(), p.Func("m", "get", pool.WithNetwork(pool.Allow("LOCAL*"))), site.at("localhost"))
	require.NoError(t, err)
	assert.Equal(t, "ok", text)
}

func TestNetworkChecksEachRedirect(t *testing.T) {
	first, second, denied := startGuardSite(t, "127.0.0.1", nil), startGuardSite(t, "127.0.0.1", nil), startGuardSite(t, "127.0.0.1", nil)
	via := func(site *guardSite, to string) string { return site.URL + "/?to=" + url.QueryEscape(to) }
	for _, network := range []pool.Network{
		pool.Allow(fmt.Sprint("*:", first.Port), fmt.Sprint("*:", second.Port)), // bare flag: only the gateway refuses
		pool.Deny(denied.Address),
	} {
		p := guardedPool(t, pool.Config{Network: network}, fetchTextScript)
		assert.Equal(t, "ok", guardResult[string](t, p, "get", via(first, second.URL)))
		assert.ErrorIs(t, guardError(t, p, "get", via(first, via(second, denied.URL))), pool.ErrDenied)
		assert.ErrorIs(t, guardError(t, p, "get", via(first, denied.at("localhost"))), pool.ErrDenied)
		assert.ErrorContains(t, guardError(t, p, "get", via(first, "file://"+tempFile(t, "secret", "x"))), "non HTTP(s)")
	}
	assert.Zero(t, denied.Connections.Load())
}

func TestNetworkDeniedAddressStaysDeniedUnderOtherSpellings(t *testing.T) {
	site, open := startGuardSite(t, "127.0.0.1", nil), startGuardSite(t, "127.0.0.1", nil)
	spellings := []string{"127.0.0.1", "localhost", "LocalHost", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1", "127.0.0.1.", "0.0.0.0", "0", "[::ffff:127.0.0.1]", "[::ffff:0:0]"}
	for _, network := range []pool.Network{
		pool.Deny(site.Address),
		pool.Deny(fmt.Sprint("127.*.*.*:", site.Port), "2001:db8::*"),
		pool.AllowAll().Except(fmt.Sprint("[::]:", site.Port)),
		pool.Allow("localhost", "127.0.0.0/8").Except(site.Address),
	} {
		p := guardedPool(t, pool.Config{Network: network}, fetchTextScript)
		for _, host := range spellings {
			assert.ErrorIs(t, guardError(t, p, "get", site.at(host)), pool.ErrDenied, "%s under %s", host, network)
		}
		assert.Equal(t, "ok", guardResult[string](t, p, "get", open.at("localhost")), network)
	}
	assert.Zero(t, site.Connections.Load())
}

func TestNetworkIPv6Ranges(t *testing.T) {
	site := startGuardSite(t, "::1", nil)
	p := guardedPool(t, pool.Config{Network: pool.Allow("::*")}, fetchTextScript)
	for _, network := range []pool.Network{pool.Deny("::*"), pool.Deny("::/16"), pool.Deny("127.0.0.0/8"), pool.Allow("2001:db8::*")} {
		for _, host := range []string{"[::1]", "[0:0:0:0:0:0:0:1]", "[::]", "localhost"} {
			_, err := pool.Call[string](t.Context(), p.Func("m", "get", pool.WithNetwork(network)), site.at(host))
			if assert.Error(t, err) && host != "localhost" {
				assert.ErrorIs(t, err, pool.ErrDenied, "%s under %s", host, network)
			}
		}
	}
	assert.Zero(t, site.Connections.Load())
	assert.Equal(t, "ok", guardResult[string](t, p, "get", site.URL))
}

func TestNetworkOnlyFetchGetsOut(t *testing.T) {
	site := startGuardSite(t, "127.0.0.1", nil)
	// The limit leaves room for the script's own Workers.
	p := guardedPool(t, pool.Config{Network: pool.AllowAll(), MemoryLimit: 2 << 30}, guardScript(t, "sockets.js"))
	for _, way := range guardResult[[]string](t, p, "names") {
		assert.ErrorIs(t, guardError(t, p, "ways."+way, site.Port), pool.ErrDenied, way)
	}
	assert.Zero(t, site.Connections.Load())
}

func TestNetworkGatewayDistrustsScripts(t *testing.T) {
	allowed, denied := startGuardSite(t, "127.0.0.1", nil), startGuardSite(t, "127.0.0.1", nil)
	p := guardedPool(t, pool.Config{Network: pool.Allow(fmt.Sprint("*:", allowed.Port))}, guardScript(t, "sockets.js"))
	assert.True(t, guardResult[bool](t, p, "askGateway", allowed.URL, denied.URL))
	assert.Zero(t, denied.Connections.Load())
}

func TestNetworkAppliesWhileAModuleLoads(t *testing.T) {
	allowed, denied := startGuardSite(t, "127.0.0.1", nil), startGuardSite(t, "127.0.0.1", nil)
	loader := func(site *guardSite) string {
		return fmt.Sprintf(`const text = await (await fetch(%q)).text(); export const loaded = () => text`, site.URL)
	}
	p := guardedPool(t, pool.Config{Network: pool.Allow(allowed.Address)}, loader(allowed))
	assert.Equal(t, "ok", guardResult[string](t, p, "loaded"))
	err := p.Register(t.Context(), pool.Module{Name: "other", Source: loader(denied)})
	assert.ErrorIs(t, err, pool.ErrLoad)
	assert.ErrorIs(t, err, pool.ErrDenied)
	assert.Zero(t, denied.Connections.Load())
}

func TestNetworkOfAFuncReplacesThePoolsInAnotherProcess(t *testing.T) {
	ours, theirs := startGuardSite(t, "127.0.0.1", nil), startGuardSite(t, "127.0.0.1", nil)
	p := guardedPool(t, pool.Config{Network: pool.Allow(ours.Address), MaxSize: 1},
		`export const pid = async (url) => (await fetch(url)).ok && Deno.pid`)
	override := p.Func("m", "pid", pool.WithNetwork(pool.Allow(theirs.Address)))

	pid, err := pool.Call[int](t.Context(), override, theirs.URL)
	require.NoError(t, err)
	_, err = pool.Call[int](t.Context(), override, ours.URL)
	assert.ErrorIs(t, err, pool.ErrDenied)
	assert.ErrorIs(t, guardError(t, p, "pid", theirs.URL), pool.ErrDenied)
	assert.NotEqual(t, pid, guardResult[int](t, p, "pid", ours.URL))
}

func TestNetworkMalformedPatternIsRefusedWhereGiven(t *testing.T) {
	bad := pool.Allow("a.test,b.test")
	_, err := pool.New(t.Context(), pool.Config{Network: bad})
	assert.ErrorContains(t, err, "comma")

	p := guardedPool(t, pool.Config{}, fetchTextScript)
	assert.ErrorContains(t, p.Register(t.Context(), pool.Module{Name: "other", Source: fetchTextScript, Network: &bad}), "comma")
	_, err = pool.Call[string](t.Context(), p.Func("m", "get", pool.WithNetwork(bad)), "data:,x")
	assert.ErrorContains(t, err, "comma")
}

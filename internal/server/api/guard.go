package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Guard keeps out web pages, and all who lack the token if there is one. With
// no token the server must be listening on loopback.
func Guard(token string, next http.Handler) http.Handler {
	// Digests are compared, so that the time taken does not tell the token's length either.
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case fromWebPage(r):
			sendError(w, http.StatusForbidden, codeGeneral, "requests from web pages are refused")
		case token == "" && !namesLoopback(r.Host):
			// A page whose host name was rebound to 127.0.0.1 counts as same-origin, but still sends that name.
			sendError(w, http.StatusForbidden, codeGeneral,
				"without a token, the server answers only to localhost or a loopback address in the Host header")
		case token != "" && !isProbe(r) && !bears(r, want):
			w.Header().Set("WWW-Authenticate", "Bearer")
			sendError(w, http.StatusUnauthorized, codeGeneral, "the token is missing or wrong: send Authorization: Bearer TOKEN")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// fromWebPage spares what is typed into the address bar. The server has no pages, so no origin is its own.
func fromWebPage(r *http.Request) bool {
	site := r.Header["Sec-Fetch-Site"]
	return r.Header["Origin"] != nil || len(site) > 0 && site[0] != "none"
}

func namesLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}

func isProbe(r *http.Request) bool { return r.URL.Path == "/healthz" || r.URL.Path == "/readyz" }

func bears(r *http.Request, want [sha256.Size]byte) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// Starting answers for a server that is alive but has yet to read its definitions.
func Starting(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/healthz" {
		sendJSON(w, http.StatusOK, map[string]string{"status": "ok"})
		return
	}
	sendError(w, http.StatusServiceUnavailable, codeGeneral, "the server is starting: it has not read its definitions yet")
}

package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

func (c *Config) checkToken() error {
	if c.Token != "" && c.NoAuth {
		return errors.New("there is a token, and also the choice to go without one; drop either")
	}
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token has a space, a line break or a character outside ASCII, which a header cannot carry; make one with openssl rand -hex 32")
	}
	return nil
}

// CheckAddress reports whether the server may listen on an address: one that other
// machines can reach needs a Token, or NoAuth.
func (c *Config) CheckAddress(address net.Addr) error {
	if c.Token != "" || c.NoAuth || local(address) {
		return nil
	}
	return fmt.Errorf("other machines can reach %v, and there is no token; set one (LSTMRT_TOKEN or --token-file; Config.Token in Go), or go without (--no-auth; Config.NoAuth)", address)
}

func local(address net.Addr) bool {
	switch a := address.(type) {
	case *net.TCPAddr:
		return a.IP.IsLoopback()
	case *net.UnixAddr:
		return true
	}
	return false
}

// A guard decides who may make any request but a health probe.
type guard struct {
	config *Config
	digest [sha256.Size]byte // of the token, so that comparing does not even tell its length
	pages  http.CrossOriginProtection
}

func newGuard(config *Config) guard {
	return guard{config: config, digest: sha256.Sum256([]byte(config.Token))}
}

// admit checks a request that came to an address of ours. The address matters to a
// mounted server, whose listeners nothing else has checked.
func (g *guard) admit(authorization string, address net.Addr) error {
	if g.config.Token == "" {
		return forbidden.wrap(g.config.CheckAddress(address))
	}
	scheme, token, _ := strings.Cut(authorization, " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if subtle.ConstantTimeCompare(digest[:], g.digest[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return unauthenticated.errorf("the token is missing or wrong; send the header Authorization: Bearer TOKEN")
	}
	return nil
}

// admitHTTP also keeps web pages from using a server that has no token through the browser.
func (g *guard) admitHTTP(r *http.Request) error {
	address, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if err := g.admit(r.Header.Get("Authorization"), address); err != nil || g.config.Token != "" {
		return err
	}
	if err := g.pages.Check(r); err != nil {
		return forbidden.errorf("a server with no token refuses requests from web pages")
	}
	// A page whose own name has been pointed at this machine is of the same origin.
	if _, tcp := address.(*net.TCPAddr); tcp && !g.config.NoAuth && !localName(r.Host) {
		return forbidden.errorf("a server with no token answers to localhost and to IP addresses, not to %.80q; behind a proxy, set a token or --no-auth", r.Host)
	}
	return nil
}

// localName reports whether a Host header is one that no name server can redirect.
func localName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || strings.EqualFold(name, "localhost")
}

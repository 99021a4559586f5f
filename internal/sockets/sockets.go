// Package sockets knows what this machine can run out of when it opens sockets, and
// which address a URL names.
package sockets

import (
	"cmp"
	"net"
	"net/url"
)

// Address returns the host and port to dial for an http or https URL.
func Address(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

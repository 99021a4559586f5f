// Package sockets knows what this machine can run out of when it opens sockets, and
// which address a URL names.
package sockets

import (
	"cmp"
	"errors"
	"net"
	"net/url"
)

// InUse reports whether listening failed because another program has the port.
func InUse(err error) bool { return errors.Is(err, addressInUse) }

// Address returns the host and port to dial for an http or https URL.
func Address(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

package service

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/herdlab/herdlab/fakeprovider/server"
	"github.com/herdlab/herdlab/internal/sockets"
)

// Address completes an address to listen on: a port alone is on loopback.
func Address(addr string) string {
	if strings.Trim(addr, "0123456789") == "" {
		return "127.0.0.1:" + addr
	}
	return addr
}

// Listen serves on addr, such as "127.0.0.1:0". A port alone is on loopback.
func (p *Provider) Listen(addr string) error {
	options := server.ListenOptions{
		Handler:  p.Handler,
		MaxConns: p.maxConns(),
		OnError:  func(err error) { p.Fail("listener", err) },
	}
	if tls := p.scenario.API.TLS; tls != nil {
		config, made, err := tls.Load()
		if err == nil && made != nil {
			err = p.saveCertificate(made)
		}
		if err != nil {
			return err
		}
		options.TLS = config
	}
	addr = Address(addr)
	listener, err := p.Server.Listen(addr, options)
	if sockets.InUse(err) {
		return fmt.Errorf("cannot listen on %s: another program is using that port; choose another with --listen, or port 0 for any free one", addr)
	}
	p.listener = listener
	return err
}

// maxConns has idle connections make room before the process runs out of descriptors.
func (p *Provider) maxConns() int {
	const reserved, least = 128, 16
	n := sockets.Limit() - reserved
	if p.options.Upstream != nil || p.options.CallOf != nil {
		n /= 2 // the other half are outgoing
	}
	return max(least, min(n, server.DefaultMaxConns))
}

func (p *Provider) saveCertificate(pem []byte) error {
	file, err := os.CreateTemp("", "herdlab-*.pem")
	if err == nil {
		p.certFile = file.Name()
		_, err = file.Write(pem)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot save the certificate for clients to trust: %w", err)
	}
	return nil
}

// Addr returns the host and port that Listen took.
func (p *Provider) Addr() string { return p.listener.Addr() }

// URL returns the base URL for a client on this machine, with no slash at the end.
func (p *Provider) URL() string {
	url := p.listener.URL()
	if host, port, _ := net.SplitHostPort(p.Addr()); net.ParseIP(host).IsUnspecified() {
		url = strings.TrimSuffix(url, p.Addr()) + "127.0.0.1:" + port
	}
	return url
}

// CertFile names a PEM file for clients to trust, if Listen made a certificate. It
// lasts until the Provider is closed.
func (p *Provider) CertFile() string { return p.certFile }

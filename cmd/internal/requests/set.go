package requests

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/request"
	"github.com/herdlab/herdlab/internal/sockets"
	"github.com/herdlab/herdlab/scenarios"
)

// Set is a list of requests that has passed the host guard.
type Set struct {
	// Hosts are those that the requests name, each once.
	Hosts []*guard.Target
	// Kinds holds the first request of each kind: those that an app likely treats alike.
	Kinds []*Template

	placeholders       Placeholders
	all, reads, writes []*Template
	byAddress          map[string]*guard.Target // by each spelling of the host, with the port
}

// NewSet checks each request, and its host against the rules.
func NewSet(list []Request, placeholders Placeholders, rules guard.Rules) (*Set, error) {
	if len(list) == 0 {
		return nil, errors.New("there is no request to send")
	}
	s := &Set{placeholders: placeholders, byAddress: map[string]*guard.Target{}}
	for _, r := range list {
		if err := placeholders.checkRequest(&r); err != nil {
			return nil, err
		}
		r.URL = strings.TrimSpace(r.URL)
		host, err := rules.Target(r.URL)
		if err != nil {
			return nil, err
		}
		if s.byAddress[host.Addr()] == nil {
			s.byAddress[host.Addr()] = host
			s.Hosts = append(s.Hosts, host)
		}
		s.byAddress[sockets.Address(host.URL)] = s.byAddress[host.Addr()]

		t := newTemplate(r, placeholders)
		s.all = append(s.all, t)
		if t.Write {
			s.writes = append(s.writes, t)
		} else {
			s.reads = append(s.reads, t)
		}
	}
	s.divide()
	return s, nil
}

// WithRules returns the same requests under other rules, with rate meters of their own.
func (s *Set) WithRules(rules guard.Rules) (*Set, error) {
	var list []Request
	for _, t := range s.all {
		list = append(list, t.request)
	}
	return NewSet(list, s.placeholders, rules)
}

// Pick returns an arrival's request. Calls take the requests in turn. With byShare,
// the scenario decides which calls are writes, if there are requests of both kinds.
func (s *Set) Pick(a *scenarios.Arrival, byShare bool) *Template {
	from := s.all
	if byShare && len(s.reads) > 0 && len(s.writes) > 0 {
		from = s.reads
		if a.Write {
			from = s.writes
		}
	}
	if a.Number == 0 || len(from) < len(s.all) { // its number gives no turn
		return from[(a.Luck>>1)%uint64(len(from))]
	}
	return from[(a.Number-1)%int64(len(from))]
}

// String describes the requests without their credentials.
func (s *Set) String() string {
	text := s.all[0].String()
	if len(s.all) > 1 {
		text += fmt.Sprintf(" and %d more", len(s.all)-1)
	}
	return text
}

// Capped reports whether any host is beyond loopback, and so has a rate cap.
func (s *Set) Capped() bool {
	return slices.ContainsFunc(s.Hosts, func(h *guard.Target) bool { return !h.Loopback })
}

// Admit counts a request to u against the cap of its host. If it returns an error,
// the request must not be sent.
func (s *Set) Admit(u *url.URL) error {
	if host := s.byAddress[sockets.Address(u)]; host != nil {
		return host.Admit()
	}
	return nil // Dial refuses it
}

// Dial reaches the requests' hosts and no others.
func (s *Set) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host := s.byAddress[address]
	if host == nil {
		return nil, fmt.Errorf("will not connect to %q, which no request names", address)
	}
	return host.DialContext(ctx, network, address)
}

// Template is one request of a Set.
type Template struct {
	// Write says that its method may change something.
	Write bool

	// Kind is an index into the Set's Kinds.
	Kind int

	request       Request
	inURL, inBody []hole
	inHeader      map[string][]hole // by value
	// replaced are the canonical forms of its headers' names, where they differ.
	replaced []string
}

func newTemplate(r Request, p Placeholders) *Template {
	t := &Template{Write: request.IsWrite(r.Method), request: r, inURL: p.find(r.URL), inBody: p.find(string(r.Body)), inHeader: map[string][]hole{}}
	for name, values := range r.Header {
		if canonical := http.CanonicalHeaderKey(name); canonical != name {
			t.replaced = append(t.replaced, canonical)
		}
		for _, value := range values {
			if holes := p.find(value); len(holes) > 0 {
				t.inHeader[value] = holes
			}
		}
	}
	return t
}

// String describes the request without its credentials.
func (t *Template) String() string { return t.request.Method + " " + guard.URL(t.request.URL) }

// Fill writes the request into a target that has a Header, over any header of the same
// name. It asks for the values of the placeholders only if it has any.
func (t *Template) Fill(target *Request, values func() (id, uuid, email string)) {
	target.Method, target.URL, target.Body = t.request.Method, t.request.URL, t.request.Body
	for _, name := range t.replaced {
		delete(target.Header, name)
	}
	maps.Copy(target.Header, t.request.Header)
	if len(t.inURL)+len(t.inHeader)+len(t.inBody) == 0 {
		return
	}
	id, uuid, email := values()
	value := func(word string) string {
		switch word {
		case "{id}":
			return id
		case "{uuid}":
			return uuid
		}
		return email
	}
	target.URL = fill(target.URL, t.inURL, func(word string) string { return strings.ReplaceAll(url.QueryEscape(value(word)), "+", "%20") })
	target.Body = fill(target.Body, t.inBody, value)
	if len(t.inHeader) > 0 {
		for name, lines := range t.request.Header {
			own := make([]string, len(lines))
			for i, line := range lines {
				own[i] = fill(line, t.inHeader[line], value)
			}
			target.Header[name] = own
		}
	}
}

package requests

import (
	"context"
	"errors"
	"fmt"
	"net"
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

	all, reads, writes []*Template
	byAddress          map[string]*guard.Target // by each spelling of the host, with the port
}

// NewSet checks each request, and its host against the rules.
func NewSet(list []Request, rules guard.Rules) (*Set, error) {
	if len(list) == 0 {
		return nil, errors.New("there is no request to send")
	}
	s := &Set{byAddress: map[string]*guard.Target{}}
	for _, r := range list {
		if err := checkRequest(&r); err != nil {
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

		t := newTemplate(r)
		s.all = append(s.all, t)
		if t.Write {
			s.writes = append(s.writes, t)
		} else {
			s.reads = append(s.reads, t)
		}
	}
	return s, nil
}

// WithRules returns the same requests under other rules, with rate meters of their own.
func (s *Set) WithRules(rules guard.Rules) (*Set, error) {
	var list []Request
	for _, t := range s.all {
		list = append(list, t.request)
	}
	return NewSet(list, rules)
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
	first := &s.all[0].request
	text := first.Method + " " + guard.URL(first.URL)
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

	request                 Request
	inURL, inHeader, inBody bool // where there are placeholders
}

func newTemplate(r Request) *Template {
	t := &Template{Write: request.IsWrite(r.Method), request: r, inURL: hasPlaceholder(r.URL), inBody: hasPlaceholder(string(r.Body))}
	for _, values := range r.Header {
		t.inHeader = t.inHeader || slices.ContainsFunc(values, hasPlaceholder)
	}
	return t
}

func hasPlaceholder(text string) bool {
	return slices.ContainsFunc(placeholders, func(p string) bool { return strings.Contains(text, p) })
}

// Fill writes the request into a target that has a Header. It asks for the values
// of the placeholders only if it has any.
func (t *Template) Fill(target *Request, values func() (id, uuid, email string)) {
	target.Method, target.URL, target.Body = t.request.Method, t.request.URL, t.request.Body
	for name, lines := range t.request.Header {
		target.Header[name] = lines
	}
	if !t.inURL && !t.inHeader && !t.inBody {
		return
	}
	id, uuid, email := values()
	filled := func(text, email string) string {
		text = strings.ReplaceAll(text, "{id}", id)
		text = strings.ReplaceAll(text, "{uuid}", uuid)
		return strings.ReplaceAll(text, "{email}", email)
	}
	if t.inURL {
		target.URL = filled(target.URL, strings.ReplaceAll(url.QueryEscape(email), "+", "%20"))
	}
	if t.inBody {
		target.Body = []byte(filled(string(target.Body), email))
	}
	if t.inHeader {
		for name, lines := range t.request.Header {
			own := make([]string, len(lines))
			for i, line := range lines {
				own[i] = filled(line, email)
			}
			target.Header[name] = own
		}
	}
}

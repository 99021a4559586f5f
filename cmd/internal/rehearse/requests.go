package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
	"golang.org/x/net/http/httpguts"

	"github.com/herdlab/herdlab/internal/guard"
	"github.com/herdlab/herdlab/internal/settings"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

// Request is what a call sends. In its URL, its headers and its body, {id},
// {uuid} and {email} stand for values that belong to the call.
type Request = vegeta.Target

var (
	placeholders = []string{"{id}", "{uuid}", "{email}"}
	braced       = regexp.MustCompile(`\{\{\s*\w+\s*\}\}|\{\w+\}`)
	doubled      = regexp.MustCompile(`(?i)\{\{\s*(id|uuid|email)\s*\}\}`)
)

// AddHeader adds a line such as "Accept: text/html" to h. Its errors quote no value.
func AddHeader(h http.Header, line string) error {
	name, value, ok := strings.Cut(line, ":")
	if !ok {
		return errors.New(`expected a header, such as "Accept: text/html"`)
	}
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if err := checkHeader(name, value); err != nil {
		return err
	}
	h.Add(name, value)
	return nil
}

func checkHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("a header's name may hold only letters, digits and dashes")
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the value of %s holds a control character", name)
	}
	return checkBraces(value)
}

// checkRequest finds the faults that do not depend on where a request goes.
func checkRequest(r *Request) error {
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return errors.New("expected a method, such as GET or POST")
	}
	if strings.ContainsAny(r.URL, " \t") {
		return errors.New("the URL holds a space; write it as %20")
	}
	for _, word := range braced.FindAllString(r.URL, -1) {
		if !slices.Contains(placeholders, word) && word != portPlaceholder {
			return fmt.Errorf("the URL has the unknown placeholder %.30s; %s", word, settings.Suggest(word, placeholders))
		}
	}
	for name, values := range r.Header {
		for _, value := range values {
			if err := checkHeader(name, value); err != nil {
				return err
			}
		}
	}
	return checkBraces(string(r.Body))
}

// checkBraces refuses the placeholders of other tools, which would leave a pair behind.
func checkBraces(text string) error {
	if !strings.Contains(text, "{{") {
		return nil
	}
	if word := doubled.FindStringSubmatch(text); word != nil {
		return fmt.Errorf("write %s as {%s}", word[0], strings.ToLower(word[1]))
	}
	return nil
}

// requests are the ones that an entrant sends, and the hosts that they may go to.
type requests struct {
	all, reads, writes []*template
	hosts              []*guard.Target
	byAddress          map[string]*guard.Target // by each spelling of the host, with the port
}

type template struct {
	Request
	write bool
	// These say where there are placeholders.
	inURL, inHeader, inBody bool
}

func hasPlaceholder(text string) bool {
	return slices.ContainsFunc(placeholders, func(p string) bool { return strings.Contains(text, p) })
}

func newRequests(list []Request, rules Rules) (*requests, error) {
	if len(list) == 0 {
		return nil, errors.New("there is no request to send")
	}
	rs := &requests{byAddress: map[string]*guard.Target{}}
	for _, r := range list {
		if err := checkRequest(&r); err != nil {
			return nil, err
		}
		r.URL = strings.TrimSpace(r.URL)
		host, err := rules.Target(r.URL)
		if err != nil {
			return nil, err
		}
		rs.add(host)
		t := &template{Request: r, inURL: hasPlaceholder(r.URL), inBody: hasPlaceholder(string(r.Body))}
		for _, values := range r.Header {
			t.inHeader = t.inHeader || slices.ContainsFunc(values, hasPlaceholder)
		}
		if t.write = !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, r.Method); t.write {
			rs.writes = append(rs.writes, t)
		} else {
			rs.reads = append(rs.reads, t)
		}
		rs.all = append(rs.all, t)
	}
	return rs, nil
}

func (rs *requests) add(host *guard.Target) {
	if rs.byAddress[host.Addr()] == nil {
		rs.hosts, rs.byAddress[host.Addr()] = append(rs.hosts, host), host
	}
	rs.byAddress[addressOf(host.URL)] = rs.byAddress[host.Addr()]
}

// addressOf returns the address that a pool dials for a URL.
func addressOf(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// pick takes the requests in turn. With byShare, the scenario decides which calls
// are writes, if there are requests of both kinds.
func (rs *requests) pick(a *scenarios.Arrival, byShare bool) *template {
	from := rs.all
	if byShare && len(rs.reads) > 0 && len(rs.writes) > 0 {
		if from = rs.reads; a.Write {
			from = rs.writes
		}
	}
	if a.Number == 0 || len(from) < len(rs.all) {
		return from[a.Luck>>1%uint64(len(from))]
	}
	return from[(a.Number-1)%int64(len(from))]
}

// request returns what an arrival sends.
func (p *Plan) request(t *turn, a *scenarios.Arrival) *template {
	return t.requests.pick(a, slices.ContainsFunc(p.scenario.Traffic, func(s scenarios.Stream) bool { return s.Writes > 0 }))
}

// fill writes a call's request into a target whose Header is empty.
func (p *Plan) fill(t *turn, c *live.Call, target *vegeta.Target) {
	from := p.request(t, &c.Arrival)
	target.Method, target.URL, target.Body = from.Method, from.URL, from.Body
	for name, values := range from.Header {
		target.Header[name] = values
	}
	if !from.inURL && !from.inHeader && !from.inBody {
		return
	}
	m := p.marks.call(t.serial, c)
	id, uuid, email := p.marks.id(m), p.marks.uuid(m), p.marks.email(t.serial, c)
	filled := func(text, email string) string {
		return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "{id}", id), "{uuid}", uuid), "{email}", email)
	}
	if from.inURL {
		target.URL = filled(from.URL, strings.ReplaceAll(url.QueryEscape(email), "+", "%20"))
	}
	if from.inBody {
		target.Body = []byte(filled(string(from.Body), email))
	}
	if from.inHeader {
		for name, values := range from.Header {
			own := make([]string, len(values))
			for i, value := range values {
				own[i] = filled(value, email)
			}
			target.Header[name] = own
		}
	}
}

// String describes the requests without their credentials.
func (rs *requests) String() string {
	text := rs.all[0].Method + " " + guard.URL(rs.all[0].URL)
	if len(rs.all) > 1 {
		text += fmt.Sprintf(" and %d more", len(rs.all)-1)
	}
	return text
}

// dial reaches the requests' hosts and no others.
func (rs *requests) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host := rs.byAddress[address]
	if host == nil {
		return nil, fmt.Errorf("will not connect to %q, which no request names", address)
	}
	return host.DialContext(ctx, network, address)
}

// connect returns a pool with connections open for the trial's busiest moment.
// It fails if a host takes none.
func (p *Plan) connect(ctx context.Context, t *turn) (*live.Pool, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	pool := live.NewPool(live.PoolOptions{Dial: t.requests.dial, TLS: p.options.TLS})
	each := live.Burst(p.scenario, t.recording.Seed) / len(t.requests.hosts)
	ahead, cancel := p.untilReady(ctx, t)
	defer cancel()
	if p.options.Shard != nil {
		each = min(each, 1+each*3/2/t.division.Busy()) // calls are not dealt out evenly
	}
	for _, host := range t.requests.hosts {
		if err := pool.Warm(ctx, host.URL, 1); err != nil {
			pool.Close()
			return nil, fmt.Errorf("cannot connect to %s: %s", host.Addr(), guard.Error(err))
		}
		_ = pool.Warm(ahead, host.URL, each-1) // the trial will show a server that takes no more
	}
	if err := p.late(t); err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

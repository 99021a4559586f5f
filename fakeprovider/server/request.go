package server

import (
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/herdlab/herdlab/fakeprovider"
)

// The request headers that the server reads, in canonical form.
const (
	// AttemptHeader carries an Identity.
	AttemptHeader = "Herdlab-Attempt"
	// IPHeader states the client's address, in place of the connection's.
	IPHeader = "X-Forwarded-For"
	// APIKeyHeader carries the API key, unless Options names another header.
	APIKeyHeader = "X-Api-Key" //nolint:gosec // a header's name
	// UserHeader names the user.
	UserHeader = "X-User-Id"
	// IdempotencyHeader carries a write's key, quoted or not.
	IdempotencyHeader = "Idempotency-Key"
)

// Identity says which attempt of which call a request is, so that it has the
// same luck as in a simulation. The fields are those of fakeprovider.Request.
type Identity struct {
	Call, Luck uint64
	Number     int
}

// Append appends the value of AttemptHeader to b.
func (id Identity) Append(b []byte) []byte {
	b = append(strconv.AppendUint(b, id.Call, 10), '-')
	b = append(strconv.AppendUint(b, id.Luck, 10), '-')
	return strconv.AppendInt(b, int64(id.Number), 10)
}

// String returns the value of AttemptHeader.
func (id Identity) String() string { return string(id.Append(make([]byte, 0, 64))) }

// ParseIdentity reads the value of AttemptHeader.
func ParseIdentity(value string) (id Identity, ok bool) {
	if value == "" {
		return Identity{}, false
	}
	first, rest, _ := strings.Cut(value, "-")
	second, third, _ := strings.Cut(rest, "-")
	call, err1 := strconv.ParseUint(first, 10, 64)
	luck, err2 := strconv.ParseUint(second, 10, 64)
	number, err3 := strconv.ParseUint(third, 10, 31)
	if err1 != nil || err2 != nil || err3 != nil {
		return Identity{}, false
	}
	return Identity{call, luck, int(number)}, true
}

// describe fills in an exchange from a request, and reports whether the request identified itself.
func (s *Server) describe(x *exchange, r *http.Request, body []byte, endpoint uint64) bool {
	id, identified := ParseIdentity(header(r, AttemptHeader))
	x.Request = fakeprovider.Request{
		Call: id.Call, Luck: id.Luck, Number: id.Number,
		Write:    r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodOptions,
		IP:       fakeprovider.KeyOf(clientIP(r)),
		APIKey:   fakeprovider.Fingerprint(s.apiKey(r)),
		User:     fakeprovider.KeyOf(header(r, UserHeader)),
		Endpoint: endpoint,
	}
	if endpoint == 0 {
		x.Endpoint = fakeprovider.KeyOf(r.URL.Path)
	}
	if x.Write {
		x.IdempotencyKey = fakeprovider.KeyOf(strings.Trim(header(r, IdempotencyHeader), `"`))
	} else {
		x.email = email(r.URL.RawQuery)
		x.Payload = fakeprovider.KeyOf(strings.ToLower(strings.TrimSpace(x.email)))
	}
	if x.Payload == 0 && (len(body) > 0 || r.URL.RawQuery != "") {
		x.Payload = (fakeprovider.KeyOf(body)*31+fakeprovider.KeyOf(r.URL.RawQuery))*31 + fakeprovider.KeyOf(r.URL.Path)
	}
	return identified
}

// header is Header.Get for a name that is already canonical.
func header(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func clientIP(r *http.Request) string {
	if forwarded := header(r, IPHeader); forwarded != "" {
		client, _, _ := strings.Cut(forwarded, ",")
		return strings.TrimSpace(client)
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

func (s *Server) apiKey(r *http.Request) string {
	name := s.opts.APIKeyHeader
	if name == "" {
		name = APIKeyHeader
		if r.Header[name] == nil {
			name = "Authorization"
		}
	}
	key := header(r, name)
	if _, credentials, ok := strings.Cut(key, " "); ok && name == "Authorization" {
		return credentials
	}
	return key
}

// email finds one parameter without building the map that url.ParseQuery does.
func email(query string) string {
	for pair := range strings.SplitSeq(query, "&") {
		if value, ok := strings.CutPrefix(pair, "email="); ok {
			address, _ := url.QueryUnescape(value)
			return address
		}
	}
	return ""
}

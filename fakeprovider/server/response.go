package server

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/herdlab/herdlab/fakeprovider"
)

const requestIDHeader = "X-Request-Id"

var (
	jsonType    = []string{"application/json"}
	problemType = []string{"application/problem+json"}
)

// details explains each way in which the provider can turn an attempt down.
var details = map[fakeprovider.Cause]string{
	fakeprovider.Faulted:     "The scenario injected this fault.",
	fakeprovider.Served:      "The request was carried out, but the scenario lost its response.",
	fakeprovider.Replayed:    "The request was carried out earlier, but the scenario lost its response.",
	fakeprovider.Limited:     "The request is over a limit.",
	fakeprovider.QueueFull:   "There is no room to wait for a worker.",
	fakeprovider.KeyMissing:  "A write must carry an Idempotency-Key.",
	fakeprovider.KeyInUse:    "A write with this Idempotency-Key is still running.",
	fakeprovider.KeyMismatch: "This Idempotency-Key was used with another payload.",
	fakeprovider.Conflict:    "Another write committed while this one ran.",
}

func (s *Server) setHeaders(h http.Header, x *exchange) {
	// One array backs all the values, in place of a slice for each.
	values := make([]string, 0, 6)
	set := func(name, value string) {
		values = append(values, value)
		h[name] = values[len(values)-1 : len(values) : len(values)]
	}
	res := &x.Response
	set(requestIDHeader, "req-"+strconv.FormatUint(x.Report.Serial, 10))
	if text := res.RetryAfter.Text(s.epoch); text != "" {
		set("Retry-After", text)
	}
	if res.Replayed {
		set("Idempotent-Replayed", "true")
	}
	res.Quota.Headers(s.epoch, set)
}

// appendProblem appends an RFC 9457 body. The detail must need no escaping.
func appendProblem(b []byte, status int, detail string) []byte {
	b = append(append(b, `{"type":"about:blank","title":"`...), http.StatusText(status)...)
	b = strconv.AppendInt(append(b, `","status":`...), int64(status), 10)
	return append(append(append(b, `,"detail":"`...), detail...), "\"}\n"...)
}

func appendSuccess(b []byte, x *exchange) []byte {
	if x.Write {
		b = strconv.AppendUint(append(b, `{"id":`...), x.Response.Signup, 10)
		return append(b, ",\"result\":\"created\"}\n"...)
	}
	address, _ := json.Marshal(x.email) // a string always marshals
	b = append(append(b, `{"email":`...), address...)
	return append(append(append(b, `,"result":"`...), x.Response.Answer...), "\"}\n"...)
}

package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/herdlab/herdlab/client"
)

// failed returns the reply for an error of the base, or for the end of the attempt's context.
func (a *attempt) failed(err error) result {
	if why := context.Cause(a.ctx); errors.Is(why, errConnectTimeout) || errors.Is(why, errNoResend) {
		err = why
	}
	reply := client.Reply{Failure: client.Broken, Data: err}
	seen := a.trace.snapshot()
	refusal := responseIn(err)
	var panicked *panicError
	switch {
	case errors.As(err, &panicked), a.uploadFailed.Load():
		reply.Failure = client.Permanent
		reply.Private = true // calls that wait to share the answer ask for their own
	case isMisconfigured(err), seen.handshakeRefused:
		reply.Failure = client.Permanent
	case refusal != nil && !(client.Reply{Status: refusal.StatusCode}).Transient():
		reply.Failure = client.Permanent
	case refusal != nil:
		reply.ReadHTTPHeader(refusal.Header, time.Now())
		if !seen.wrote && refusal.Request != nil && refusal.Request.URL.Path != a.call.req.URL.Path {
			reply.Failure = client.ConnectFailed // a token endpoint failed, and the provider was not asked
		}
	case !seen.wrote && (seen.stage == connecting || isDialError(err)):
		reply.Failure = client.ConnectFailed
	case a.call.driver.t.harness.Exact, seen.stage != idle, isNetworkError(err):
	default:
		reply.Failure = client.Permanent // net/http or a wrapper refused the request itself
	}
	return result{reply: reply, err: err}
}

// Many errors of net/http have no type, and wrappers often keep only an error's text.
var (
	misconfiguredText = anyOf(
		"x509:", "does not look like a TLS handshake", "HTTP response to HTTPS client", "remote error: tls:",
		"http2?: invalid", `control character in Request\.URL`, "with Body length", "invalid port",
		"Proxy Authentication Required", "password authentication failed", "no acceptable authentication methods",
	)
	passingAlertText = anyOf("tls: internal error", "tls: bad record MAC")
	networkText      = anyOf(
		"connection (reset|refused|closed|broken|lost)", "reset by peer", "broken pipe", "(dial|read|write) tcp", "no such host",
		"unreachable", "EOF", "timeout", "timed out", "deadline", "server closed", "GOAWAY", "stream error", "malformed HTTP",
		"Too Many Requests", "Internal Server Error", "Bad Gateway", "Unavailable",
	)
)

// anyOf returns a test for an error whose text has one of the patterns at the start of a word.
func anyOf(patterns ...string) func(error) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\b(` + strings.Join(patterns, "|") + ")") })
	return func(err error) bool { return compiled().MatchString(err.Error()) }
}

// isMisconfigured reports whether err says that a certificate, an address or the
// request itself is wrong.
func isMisconfigured(err error) bool {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
	)
	return errors.As(err, &certificate) || errors.As(err, &notTLS) || misconfiguredText(err) && !passingAlertText(err)
}

func isDialError(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect")
}

// isNetworkError reports whether err comes from a connection, or says that it will pass.
func isNetworkError(err error) bool {
	var (
		op        *net.OpError
		timeout   interface{ Timeout() bool }
		temporary interface{ Temporary() bool }
	)
	return errors.As(err, &op) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.As(err, &timeout) && timeout.Timeout() || errors.As(err, &temporary) && temporary.Temporary() ||
		networkText(err)
}

// responseIn returns the response that err or an error in its chain holds in a field, as
// an oauth2.RetrieveError does, or nil. Naming such types would link their packages.
func responseIn(err error) *http.Response {
	for ; err != nil; err = errors.Unwrap(err) {
		value := reflect.Indirect(reflect.ValueOf(err))
		if value.Kind() != reflect.Struct {
			continue
		}
		for field, content := range value.Fields() {
			if field.IsExported() && field.Type == reflect.TypeFor[*http.Response]() && !content.IsNil() {
				return content.Interface().(*http.Response)
			}
		}
	}
	return nil
}

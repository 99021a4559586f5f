package live_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"testing"
	"time"
)

// canned is a connection that answers each write at once, with no system call.
type canned struct {
	net.Conn
	bytes.Reader
}

var cannedResponse = []byte("HTTP/1.1 200 OK\r\nServer: canned\r\nDate: Sat, 02 Jan 2027 00:00:00 GMT\r\n" +
	"Content-Type: application/json\r\nContent-Length: 18\r\n\r\n{\"result\":\"valid\"}")

func (c *canned) Write(p []byte) (int, error) {
	c.Reset(cannedResponse)
	return len(p), nil
}

func (c *canned) Read(p []byte) (int, error) { return c.Reader.Read(p) }

func (c *canned) Close() error { return nil }

func (c *canned) SetReadDeadline(time.Time) error { return nil }

// BenchmarkCall measures all that a call costs the harness, but for the kernel's part.
func BenchmarkCall(b *testing.B) {
	s := parse(b, fmt.Sprintf("{duration: 1ms, deadline: 1h, traffic: [{burst: %d}], strategies: [backoff+jitter]}", b.N))
	b.ReportAllocs()
	attack(b, s, "http://provider.test/", func(context.Context, string, string) (net.Conn, error) { return new(canned), nil }, nil)
}

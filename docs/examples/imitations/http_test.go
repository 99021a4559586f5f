package imitations

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/ebs"
	"github.com/aws/smithy-go/logging"
	"github.com/hashicorp/go-retryablehttp"
)

// nowhere is never looked up: every client here dials through a wire.
const nowhere = "http://provider.test"

var errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}

// wire gives each attempt of a call its step, and times the waits between them.
type wire struct {
	steps    []step
	attempts int
	ended    time.Time // the last attempt
	waits    waits
}

func (w *wire) next() step {
	if w.attempts > 0 {
		w.waits = append(w.waits, time.Since(w.ended))
	}
	w.attempts++
	w.ended = time.Now()
	return w.steps[w.attempts-1]
}

// dial serves one attempt over HTTP/1.1, in memory.
func (w *wire) dial(context.Context, string, string) (net.Conn, error) {
	s := w.next()
	if s.refused {
		return nil, errRefused
	}
	// The answer comes on a whole second, so that a date in it asks for an exact wait.
	answerAt := time.Now().Truncate(time.Second).Add(time.Second)
	w.ended = answerAt
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		if req, err := http.ReadRequest(bufio.NewReader(far)); err == nil {
			_, _ = io.Copy(io.Discard, req.Body)
		}
		time.Sleep(time.Until(answerAt))
		if !s.reset {
			_, _ = far.Write(s.response(answerAt)) // the client need not read all of it
		}
	}()
	return near, nil
}

// record plays each session in virtual time, through a new client on a new wire. The
// client's errors are ignored, since giving up is one of the histories.
func record(t *testing.T, sessions []session, newClient func(*testing.T, *wire) func(history)) [][]waits {
	all := make([][]waits, len(sessions))
	for i, calls := range sessions {
		synctest.Test(t, func(t *testing.T) {
			w := new(wire)
			call := newClient(t, w)
			for _, h := range calls {
				*w = wire{steps: h.steps[:]}
				call(h)
				if w.attempts == 0 {
					t.Fatalf("nothing was sent for %v", h)
				}
				all[i] = append(all[i], w.waits)
			}
		})
	}
	return all
}

func send(t *testing.T, c *http.Client, h history) {
	var body io.Reader
	if h.method != http.MethodGet {
		body = strings.NewReader("{}")
	}
	req, err := http.NewRequest(h.method, nowhere, body)
	if err != nil {
		t.Fatal(err)
	}
	req.Header = h.header()
	if resp, err := c.Do(req); err == nil {
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}

func TestRetryableHTTP(t *testing.T) { compareRetryableHTTP(t, 20) }

func compareRetryableHTTP(t *testing.T, n int) {
	sessions := randomSessions(n, everyMethod)
	compare(t, imitation(t, "go-retryablehttp"), sessions, record(t, sessions, func(t *testing.T, w *wire) func(history) {
		library := retryablehttp.NewClient()
		library.Logger = nil
		library.HTTPClient.Transport = &http.Transport{DialContext: w.dial}
		return func(h history) { send(t, library.StandardClient(), h) }
	}))
}

func TestAWS(t *testing.T) { compareAWS(t, 20) }

// EBS stands for the services: it is small, and has reads, POSTs and PUTs.
func compareAWS(t *testing.T, n int) {
	sessions := randomSessions(n, []string{http.MethodGet, http.MethodPost, http.MethodPut})
	compare(t, imitation(t, "aws-sdk"), sessions, record(t, sessions, func(t *testing.T, w *wire) func(history) {
		library := ebs.New(ebs.Options{
			Region: "test", BaseEndpoint: aws.String(nowhere), Credentials: aws.AnonymousCredentials{}, Logger: logging.Nop{},
			HTTPClient: &http.Client{Transport: &http.Transport{DialContext: w.dial}},
		})
		id, one := aws.String("snap-1"), aws.Int32(1)
		return func(h history) {
			switch {
			case h.method == http.MethodGet:
				_, _ = library.ListSnapshotBlocks(t.Context(), &ebs.ListSnapshotBlocksInput{SnapshotId: id})
			case h.method == http.MethodPut:
				_, _ = library.PutSnapshotBlock(t.Context(), &ebs.PutSnapshotBlockInput{
					SnapshotId: id, BlockIndex: one, BlockData: strings.NewReader("x"), DataLength: one, Checksum: id, ChecksumAlgorithm: "SHA256",
				})
			case h.keyed:
				_, _ = library.StartSnapshot(t.Context(), &ebs.StartSnapshotInput{VolumeSize: aws.Int64(1), ClientToken: id})
			default:
				_, _ = library.CompleteSnapshot(t.Context(), &ebs.CompleteSnapshotInput{SnapshotId: id, ChangedBlocksCount: one})
			}
		}
	}))
}

func TestAWSConnectionLimits(t *testing.T) {
	library := awshttp.NewBuildableClient()
	want := limits{Pool: library.GetTransport().MaxConnsPerHost, Connect: library.GetDialer().Timeout.Seconds()}
	if got := limitsOf(imitation(t, "aws-sdk")); got != want {
		t.Errorf("limits %+v, and %+v in the library", got, want)
	}
}

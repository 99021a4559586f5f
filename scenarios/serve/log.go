package serve

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/herdlab/herdlab/internal/render"
)

// maxBacklog is how many bytes may wait for a slow disk. Beyond it lines are
// lost, since holding up responses would change what is being measured.
const maxBacklog = 32 << 20

// attemptLog writes one line of JSON for each attempt, in the background.
type attemptLog struct {
	warn func(error)
	wake chan struct{}
	done chan struct{}

	mu      sync.Mutex
	pending []byte
	lines   int64 // in pending
	lost    int64
	err     error
	closed  bool
	secret  hash.Hash
	key     uint64 // the latest API key, and its hash
	keyHash string
	labels  map[*route][]byte
}

func newLog(w io.Writer, warn func(error)) *attemptLog {
	l := &attemptLog{
		warn: warn, wake: make(chan struct{}, 1), done: make(chan struct{}),
		secret: hmac.New(sha256.New, []byte(rand.Text())), labels: map[*route][]byte{},
	}
	go l.drain(w)
	return l
}

func (l *attemptLog) add(a *attempt, outcome string, start time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if len(l.pending) > maxBacklog {
		l.lost++
		l.err = cmp.Or(l.err, errors.New("the disk was too slow"))
		return
	}
	if l.labels[a.route] == nil {
		l.labels[a.route], _ = json.Marshal(a.route.label) // a string always marshals
	}
	b := start.Add(a.arrived).UTC().AppendFormat(append(l.pending, `{"time":"`...), "2006-01-02T15:04:05.000000Z")
	b = strconv.AppendUint(append(b, `","request_id":"req-`...), a.serial, 10)
	b = append(append(b, `","method":"`...), a.method...)
	b = append(append(b, `","route":`...), l.labels[a.route]...)
	b = append(append(b, `,"outcome":"`...), outcome...)
	b = strconv.AppendInt(append(b, `","status":`...), int64(a.answer.Status), 10)
	b = append(append(b, `,"cause":"`...), a.cause.String()...)
	b = strconv.AppendFloat(append(b, `","seconds":`...), (a.ended - a.arrived).Seconds(), 'f', 6, 64)
	if a.answer.Hinted {
		b = strconv.AppendFloat(append(b, `,"retry_after":`...), a.answer.RetryAfter.Seconds(), 'f', -1, 64)
	}
	if a.apiKey != 0 {
		b = append(append(append(b, `,"key":"`...), l.hash(a.apiKey)...), '"')
	}
	l.pending = append(b, "}\n"...)
	if l.lines++; l.lines == 1 {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

func (l *attemptLog) hash(key uint64) string {
	if key != l.key {
		l.secret.Reset()
		l.secret.Write(binary.BigEndian.AppendUint64(nil, key))
		l.key, l.keyHash = key, hex.EncodeToString(l.secret.Sum(nil)[:8])
	}
	return l.keyHash
}

// drain writes what has gathered, at most 50 times a second. After a failure
// it writes no more, so that only the last line can be cut short.
func (l *attemptLog) drain(w io.Writer) {
	defer close(l.done)
	var batch []byte
	var failure error
	for more := true; more; {
		if _, more = <-l.wake; more {
			time.Sleep(20 * time.Millisecond)
		}
		l.mu.Lock()
		lines := l.lines
		batch, l.pending, l.lines = l.pending, batch[:0], 0
		l.mu.Unlock()
		if failure == nil && len(batch) > 0 {
			if _, failure = w.Write(batch); failure != nil {
				l.warn(fmt.Errorf("the log has stopped, but serving and recording go on: %w", failure))
			}
		}
		if failure != nil {
			l.mu.Lock()
			l.lost, l.err = l.lost+lines, cmp.Or(errors.Unwrap(failure), failure)
			l.mu.Unlock()
		}
	}
}

// close writes what is left, and returns an error if any line was lost.
func (l *attemptLog) close() error {
	l.mu.Lock()
	l.closed = true
	close(l.wake)
	l.mu.Unlock()
	select {
	case <-l.done:
	case <-time.After(5 * time.Second): // a pipe that nobody reads must not cost the run
		return errors.New("the log is incomplete: it has stopped taking lines")
	}
	if l.err != nil {
		return fmt.Errorf("the log lacks up to %s: %w", render.Plural(l.lost, "line"), l.err)
	}
	return nil
}

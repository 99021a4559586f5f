package rehearse

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/herdlab/herdlab/fakeprovider"
	"github.com/herdlab/herdlab/scenarios"
	"github.com/herdlab/herdlab/scenarios/live"
)

// mark is the value by which a call is known again at the provider: 14 bits of
// the turn, 2 of its kind and 32 of a number.
type mark uint64

const (
	countedCall mark = iota + 1 // the number is the call's
	otherCall                   // closing traffic, or a bystander's
	address                     // an e-mail address that several calls may share
)

const (
	markDigits = 12
	turnMask   = 1<<14 - 1
)

func newMark(turn int, kind mark, number uint64) mark {
	return mark(turn&turnMask)<<34 | kind<<32 | mark(number&(1<<32-1))
}

func (m mark) kind() mark       { return m >> 32 & 3 }
func (m mark) number() int64    { return int64(m & (1<<32 - 1)) }
func (m mark) of(turn int) bool { return int(m>>34) == turn&turnMask }

// marker writes marks as text and finds them again. Each starts with a prefix
// that is new for each run, so that an app which remembers its users meets new ones.
type marker struct {
	prefix, upper string
	// shared says that the scenario's calls repeat one another's addresses.
	shared bool
	// shard of shards keeps apart the calls that shards number for themselves.
	shard, shards int
}

func newMarker(s *scenarios.Scenario) marker {
	var random [4]byte
	rand.Read(random[:])
	k := markerOf(random)
	k.shared = slices.ContainsFunc(s.Traffic, func(t scenarios.Stream) bool { return t.Repeats != nil || t.Addresses > 0 })
	return k
}

func markerOf(random [4]byte) marker {
	random[0] |= 0xc0 // a letter first makes a valid user name
	prefix := hex.EncodeToString(random[:])
	return marker{prefix: prefix, upper: strings.ToUpper(prefix), shards: 1}
}

func (k *marker) call(turn int, c *live.Call) mark { return callMark(turn*k.shards+k.shard, c) }

func callMark(turn int, c *live.Call) mark {
	if c.Number == 0 {
		return newMark(turn, otherCall, c.ID)
	}
	return newMark(turn, countedCall, uint64(c.Number))
}

func addressMark(turn int, c *live.Call) mark {
	return newMark(turn, address, fakeprovider.KeyOf(strings.ToLower(strings.TrimSpace(c.Email()))))
}

func (k *marker) id(m mark) string { return fmt.Sprintf("%s%012x", k.prefix, uint64(m)) }

const uuidMiddle = "-0000-4000-8000-"

func (k *marker) uuid(m mark) string { return k.prefix + uuidMiddle + k.id(m)[len(k.prefix):] }

// traceparent does not ask for sampling, which would flood the app's tracing.
func (k *marker) traceparent(m mark) string {
	return "00-" + k.id(m) + "000000000001-0000000000000001-00"
}

// email keeps the scenario's repeated addresses, and its respellings of them.
func (k *marker) email(turn int, c *live.Call) string {
	if !k.shared {
		return k.id(k.call(turn, c)) + "@example.com"
	}
	email := k.id(addressMark(turn, c)) + "@example.com"
	switch typed := c.Email(); typed[0] {
	case 'U':
		return strings.ToUpper(email)
	case ' ':
		return " " + email + " "
	}
	return email
}

// find returns the mark in a request, or 0. A call's own is preferred to an address.
func (k *marker) find(r *http.Request, body []byte) mark {
	m := k.scan(k.scan(0, r.URL.RawQuery), r.URL.Path)
	if m == 0 || m.kind() == address {
		m = k.scan(m, string(body))
	}
	if m == 0 || m.kind() == address {
		for _, values := range r.Header {
			for _, value := range values {
				m = k.scan(m, value)
			}
		}
	}
	return m
}

// scan returns the best of a mark and those in text.
func (k *marker) scan(best mark, text string) mark {
	for _, prefix := range [...]string{k.prefix, k.upper} {
		for rest := text; best == 0 || best.kind() == address; {
			var found bool
			if _, rest, found = strings.Cut(rest, prefix); !found {
				break
			}
			// A UUID may have lost its dashes. No mark reads like its middle, whose kind is 0.
			digits := strings.TrimPrefix(strings.TrimPrefix(rest, uuidMiddle), "000040008000")
			if len(digits) < markDigits {
				break
			}
			value, err := strconv.ParseUint(digits[:markDigits], 16, 64)
			if m := mark(value); err == nil && m.kind() != 0 && (best == 0 || m.kind() != address) {
				best = m
			}
		}
	}
	return best
}

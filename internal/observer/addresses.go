package observer

import "slices"

// Addresses finds an attempt's call by the e-mail address that it carries, which
// several calls may share. An address is given as a hash, and a call as its number,
// which is negative for one that is not recorded. The zero value is ready to use. It
// is not safe for concurrent use.
type Addresses struct {
	inProgress map[uint64][]addressedCall
	lastEnded  map[uint64]int64
}

type addressedCall struct {
	number int64
	sent   bool
}

// Begin notes a call about an address.
func (a *Addresses) Begin(address uint64, number int64) {
	if a.inProgress == nil {
		a.inProgress = map[uint64][]addressedCall{}
		a.lastEnded = map[uint64]int64{}
	}
	a.inProgress[address] = append(a.inProgress[address], addressedCall{number: number})
}

// End notes that a call has ended, and may yet be retried in the background.
func (a *Addresses) End(address uint64, number int64) {
	a.lastEnded[address] = number
	a.Forget(address, number)
}

// Forget is End for a call that has had its answer, and so has nothing to retry.
func (a *Addresses) Forget(address uint64, number int64) {
	others := slices.DeleteFunc(a.inProgress[address], func(c addressedCall) bool { return c.number == number })
	if len(others) > 0 {
		a.inProgress[address] = others
	} else {
		delete(a.inProgress, address)
	}
}

// Sent notes an attempt that was joined to its call by other means.
func (a *Addresses) Sent(address uint64, number int64) {
	calls := a.inProgress[address]
	if i := slices.Index(calls, addressedCall{number: number}); i >= 0 {
		calls[i].sent = true
	}
}

// CallOf returns the likeliest call for an attempt about an address: the oldest that
// has yet to send, or else the oldest in progress, or else the last to end, or else 0.
func (a *Addresses) CallOf(address uint64) int64 {
	calls := a.inProgress[address]
	if len(calls) == 0 {
		return a.lastEnded[address]
	}
	i := max(0, slices.IndexFunc(calls, func(c addressedCall) bool { return !c.sent }))
	calls[i].sent = true
	return calls[i].number
}

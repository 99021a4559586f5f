package transport

import (
	"context"
	"errors"

	"github.com/herdlab/herdlab/client"
)

var (
	// ErrRejected matches the error of a call that the strategy's own layers
	// refused, such as an open breaker.
	ErrRejected = errors.New("rejected by the client's own layers")
	// ErrClosed matches the error of a call that met [Transport.Close].
	ErrClosed = errors.New("the transport is closed")

	errNotFromNew = errors.New("the Transport was not made by transport.New")
)

// Error is how a call ended when there is no response to return. A timeout
// matches context.DeadlineExceeded under errors.Is, and a refusal [ErrRejected].
type Error struct {
	Failure client.Failure
	// By names the layer that ended the call, or is empty if the wire did.
	By string
	// Attempts is how many the call had made.
	Attempts int
	// Err is the base's error or the context's cause, if there is one.
	Err error

	contextErr error // the Err of a context that ended, which this error matches too
}

func (e *Error) Error() string {
	text := client.Reply{Failure: e.Failure, By: e.By}.String()
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// Is reports whether target stands for the kind of failure.
func (e *Error) Is(target error) bool {
	switch e.Failure {
	case client.Rejected:
		return target == ErrRejected
	case client.TimedOut:
		return target == context.DeadlineExceeded
	}
	return e.contextErr != nil && target == e.contextErr
}

// Timeout reports whether time ran out, as net.Error does.
func (e *Error) Timeout() bool {
	var inner interface{ Timeout() bool }
	return errors.Is(e, context.DeadlineExceeded) || errors.As(e.Err, &inner) && inner.Timeout()
}

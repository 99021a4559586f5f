package transport

import (
	"fmt"
	"log"
	"runtime/debug"
)

// panicError is a panic in code that the user supplied.
type panicError struct {
	where string
	value any
}

func (e *panicError) Error() string { return fmt.Sprintf("panic in %s: %v", e.where, e.value) }

// logPanic logs a panic that is being recovered, with its stack, as an http.Server does.
func logPanic(where string, value any) error {
	err := &panicError{where, value}
	log.Printf("herdlab/client/transport: %v\n%s", err, debug.Stack())
	return err
}

// protect runs the user's code, and returns its panic as an error.
func protect(where string, run func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = logPanic(where, value)
		}
	}()
	run()
	return nil
}

// Package client turns calls into attempts through a strategy: a stack of
// layers such as retry, timeout and breaker.
//
// The package is pure. An [Engine] is told the time, and never reads a clock,
// uses a global random source, starts a goroutine or touches the network, so
// the simulator and a production HTTP client run the very same code. Most
// programs want package client/transport, which wraps an Engine as an
// http.RoundTripper.
//
// A [Strategy] comes from a name ([Names]), from YAML ([Load], [Parse]) or from
// Go, where it may hold a [Layer] of your own.
package client

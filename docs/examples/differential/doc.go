// Package differential tests that client/transport changes no healthy exchange: each gives
// the same answer through a bare client as through every named strategy, over bases from
// net/http, OpenTelemetry and oauth2.
package differential

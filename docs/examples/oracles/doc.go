// Package oracles holds herdlab's layers to real libraries, on random histories
// in virtual time. It has only tests.
package oracles

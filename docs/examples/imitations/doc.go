// Package imitations runs the strategies that imitate a library against that library,
// on seeded random histories. It has only tests, and is a module of its own so that no
// user of herdlab downloads the libraries.
package imitations

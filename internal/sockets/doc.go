// Package sockets knows what this machine can run out of when it opens sockets.
package sockets

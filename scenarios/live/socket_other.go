//go:build !unix

package live

import (
	"net"
)

// quiet cannot tell without reading, on this system.
func quiet(net.Conn) bool { return false }

// awaitReadable leaves the waiting to the read.
func awaitReadable(net.Conn) {}

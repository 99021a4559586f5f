//go:build !unix

package live

import "net"

// openAndEmpty cannot tell without reading, on this system.
func openAndEmpty(net.Conn) bool { return false }

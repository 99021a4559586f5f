//go:build !linux

package live

import "net"

func direct(socket net.Conn) net.Conn { return socket }

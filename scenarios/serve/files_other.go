//go:build !unix

package serve

func openFiles() int { return 1 << 20 }

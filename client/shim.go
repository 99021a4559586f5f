package client

import "errors"

func needDefaults(unset bool) error {
	if unset {
		return errors.New("a setting that cannot be zero is unset; in Go, start from client.Default")
	}
	return nil
}

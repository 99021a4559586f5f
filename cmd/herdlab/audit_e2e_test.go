//go:build e2e

package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestE2EAudit(t *testing.T) { testscript.Run(t, scripts("testdata/audit")) }

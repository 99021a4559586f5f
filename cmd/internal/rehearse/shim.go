package rehearse

import (
	"github.com/herdlab/herdlab/cmd/internal/export"
	"github.com/herdlab/herdlab/cmd/internal/gateway"
	"github.com/herdlab/herdlab/cmd/internal/marks"
	"github.com/herdlab/herdlab/cmd/internal/monitor"
	"github.com/herdlab/herdlab/cmd/internal/remote"
	"github.com/herdlab/herdlab/cmd/internal/requests"
)

// These have moved.
type (
	Request        = requests.Request
	Options        = remote.Options
	Plan           = remote.Plan
	Status         = monitor.Status
	Second         = monitor.Counts
	Export         = export.Writer
	GatewayOptions = gateway.Options
)

var (
	AddHeader   = requests.AddHeader
	ReadTargets = requests.ReadTargets
	ReadBody    = requests.ReadBody
	ErrNotReady = remote.ErrNotReady
	ParseBreach = monitor.ParseCondition
	NewExport   = export.NewWriter
	Gateway     = gateway.NewPlan
	Marks       = marks.Finder
)

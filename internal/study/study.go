// Package study holds what sweep and tune have in common: running many small
// simulations on all cores, and the appendix of their reports.
package study

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/herdlab/herdlab/internal/render"
)

// Each calls job with every index below n, one call to a core, until a call fails or
// ctx is cancelled. A job may use that many workers, which is more than one only if
// there are fewer jobs than cores.
func Each(ctx context.Context, n int, job func(ctx context.Context, index, workers int) error) error {
	cores := runtime.GOMAXPROCS(0)
	group, jobs := errgroup.WithContext(ctx)
	group.SetLimit(cores)
	for i := 0; i < n && jobs.Err() == nil; i++ {
		group.Go(func() error { return job(jobs, i, 1+(cores-1)/n) })
	}
	return group.Wait()
}

// AddAppendix ends a report with blocks about its assumptions, and the command that repeats
// it: folded in Markdown, under a heading on a page, and not at all in a terminal.
func AddAppendix(d *render.Document, title, command string, blocks ...render.Block) {
	if command != "" {
		blocks = append(blocks, render.Paragraph{Text: "To run it again:"}, render.Code(command))
	}
	d.Add(render.Only(render.Markdown, render.Details{Summary: title, Blocks: blocks}))
	d.Add(render.Only(render.HTML, render.Heading(title)), render.Only(render.HTML, blocks...))
}

package study

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
)

func TestEachSharesTheCoresAmongTheJobs(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for _, want := range [][]int{{}, {4}, {2, 2, 2}, {1, 1, 1, 1, 1}} {
		got := make([]int, len(want))
		err := Each(t.Context(), len(got), func(_ context.Context, i, workers int) error {
			got[i] += workers
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("the jobs had %v workers and error %v, want %v", got, err, want)
		}
	}
}

func TestEachStopsAfterAnError(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	failure := errors.New("failed")
	started := 0
	err := Each(t.Context(), 100, func(context.Context, int, int) error {
		started++
		return failure
	})
	// The second job may already be waiting for the core.
	if !errors.Is(err, failure) || started > 2 {
		t.Errorf("%d jobs started, and the error is %v", started, err)
	}
}

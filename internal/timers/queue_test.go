package timers

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/herdlab/herdlab/internal/luck"
)

func TestQueueAgreesWithAStableSort(t *testing.T) {
	type event struct {
		id int
		at time.Duration
	}
	var (
		q       Queue[int]
		handles [64]Handle
		model   []event
	)
	dice := luck.Of(1)
	for range 20000 {
		id := dice.IntN(len(handles))
		action := dice.IntN(4)
		if action == 0 && len(model) > 0 {
			if at, got := q.Next(), q.Pop(); (event{got, at}) != model[0] {
				t.Fatalf("popped %d at %v, want %v", got, at, model[0])
			}
			model = model[1:]
			continue
		}
		model = slices.DeleteFunc(model, func(e event) bool { return e.id == id })
		if action == 1 {
			q.Stop(&handles[id])
		} else {
			at := time.Duration(dice.IntN(20))
			q.Set(&handles[id], at, id)
			model = append(model, event{id, at})
			slices.SortStableFunc(model, func(a, b event) int { return cmp.Compare(a.at, b.at) })
		}
		if q.Len() != len(model) || handles[id].Pending() == (action == 1) {
			t.Fatalf("%d events queued, want %d; pending %v", q.Len(), len(model), handles[id].Pending())
		}
	}
}

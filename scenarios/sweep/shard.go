package sweep

import (
	"github.com/herdlab/herdlab/internal/recorder"
	"strings"
)

// holds reports whether a point's trials on a seed, both given by index, are the
// record's to run. Shards take them in turn, so that the costly corner of a grid
// is shared out.
func (r *Record) holds(point, seed int) bool {
	return r.Shard == nil || (point*len(r.Seeds)+seed)%r.Shard.Count == r.Shard.Index
}

// planned returns how many of a point's seeds the record is to hold.
func (r *Record) planned(point int) (seeds int) {
	for i := range r.Seeds {
		if r.holds(point, i) {
			seeds++
		}
	}
	return seeds
}

// Terms lists what all the shards of a sweep have in common, for a results.Roll.
func (r *Record) Terms() map[string]string {
	terms := recorder.Terms(&r.Scenario)
	terms["herdlab's version"], terms["the seeds"], terms["the metric"] = r.Version, recorder.SeedsTerm(r.Seeds), r.Metric
	terms["the list of strategies"], terms["the expectations"] = strings.Join(r.Strategies, ", "), strings.Join(r.Expect, "; ")
	for _, axis := range r.Axes {
		terms["the values of "+axis.Path] = strings.Join(axis.Values, ", ")
	}
	return terms
}

package recorder

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/results"
)

// ShardSet checks that records are the shards of one run, each of them once. The
// zero value is ready to use.
type ShardSet struct {
	names []string // by index
	first string   // the first shard to be added, whose terms these are
	terms map[string]string
}

// Add notes a shard under the name that the user knows it by. Terms are the values
// that all the shards of a run must share, keyed by the words that name them in an error.
func (set *ShardSet) Add(name string, s *schema.Shard, terms map[string]string) error {
	if err := s.Validate(); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	if set.names == nil {
		set.names = make([]string, s.Count)
		set.first, set.terms = name, terms
	}
	if s.Count != len(set.names) {
		return fmt.Errorf("%s is one of %d shards, and %s one of %d", name, s.Count, set.first, len(set.names))
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(terms)), maps.Keys(set.terms))
	slices.Sort(keys)
	for _, key := range keys {
		if mine, theirs := set.terms[key], terms[key]; mine != theirs {
			return fmt.Errorf("%s (shard %s) is not of the same run as %s: it has %s for %s, not %s", name, s, set.first, quoteTerm(theirs), key, quoteTerm(mine))
		}
	}
	if other := set.names[s.Index]; other != "" {
		return fmt.Errorf("shard %s is there twice, as %s and as %s", s, other, name)
	}
	set.names[s.Index] = name
	return nil
}

func quoteTerm(value string) string {
	if value == "" {
		return "the default"
	}
	return fmt.Sprintf("%.200q", value)
}

// Check names the shards that are missing, if any are.
func (set *ShardSet) Check() error {
	var missing []int
	for i, name := range set.names {
		if name == "" {
			missing = append(missing, i)
		}
	}
	switch len(missing) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s is missing", shardNames(missing, len(set.names)))
	}
	return fmt.Errorf("%s are missing", shardNames(missing, len(set.names)))
}

// shardNames lists shards, with a range for each long run of them.
func shardNames(indexes []int, count int) string {
	var parts []string
	name := func(i int) string { return schema.Shard{Index: indexes[i], Count: count}.String() }
	for i := 0; i < len(indexes); i++ {
		end := i
		for end+1 < len(indexes) && indexes[end+1] == indexes[end]+1 {
			end++
		}
		if end-i >= 3 {
			parts = append(parts, name(i)+" to "+name(end))
			i = end
		} else {
			parts = append(parts, name(i))
		}
	}
	if len(indexes) == 1 {
		return "shard " + parts[0]
	}
	return "shards " + strings.Join(parts, ", ")
}

// Terms returns a scenario's terms for ShardSet.Add. The paths of files are left
// out, since they differ between machines.
func Terms(s *results.Scenario) map[string]string {
	terms := map[string]string{"the scenario": s.Name, "the duration": s.Duration.String(), "the deadline": s.Deadline.String()}
	maps.Copy(terms, s.Conditions)
	return terms
}

// SeedsTerm writes a run's seeds as a term, with consecutive ones as a range.
func SeedsTerm(seeds []uint64) string {
	consecutive := len(seeds) > 1
	for i, seed := range seeds {
		consecutive = consecutive && seed == seeds[0]+uint64(i)
	}
	if consecutive {
		return fmt.Sprintf("%d to %d", seeds[0], seeds[len(seeds)-1])
	}
	return strings.Trim(fmt.Sprint(seeds), "[]")
}

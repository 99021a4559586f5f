package recorder

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/herdlab/herdlab/results"
)

// ShardSet checks that records are the shards of one run, each of them once. The
// zero value is ready to use.
type ShardSet struct {
	names []string // by index
	first string
	terms map[string]string
}

// Add notes a shard under the name that the user knows it by. Terms are what
// all the shards of a run have in common, by what to call each in an error.
func (r *ShardSet) Add(name string, s *results.Shard, terms map[string]string) error {
	if err := s.Check(); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	if r.names == nil {
		r.names, r.first, r.terms = make([]string, s.Count), name, terms
	}
	if s.Count != len(r.names) {
		return fmt.Errorf("%s is one of %d shards, and %s one of %d", name, s.Count, r.first, len(r.names))
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(terms)), maps.Keys(r.terms))
	slices.Sort(keys)
	for _, key := range keys {
		if mine, theirs := r.terms[key], terms[key]; mine != theirs {
			return fmt.Errorf("%s (shard %s) is not of the same run as %s: it has %s for %s, not %s", name, s, r.first, term(theirs), key, term(mine))
		}
	}
	if other := r.names[s.Index]; other != "" {
		return fmt.Errorf("shard %s is there twice, as %s and as %s", s, other, name)
	}
	r.names[s.Index] = name
	return nil
}

func term(value string) string {
	if value == "" {
		return "the default"
	}
	return fmt.Sprintf("%.200q", value)
}

// Check names the shards that are missing, if any are.
func (r *ShardSet) Check() error {
	var missing []int
	for i, name := range r.names {
		if name == "" {
			missing = append(missing, i)
		}
	}
	switch len(missing) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s is missing", shardNames(missing, len(r.names)))
	}
	return fmt.Errorf("%s are missing", shardNames(missing, len(r.names)))
}

// shardNames lists shards, with a range for each long run of them.
func shardNames(indexes []int, count int) string {
	var parts []string
	for i := 0; i < len(indexes); i++ {
		part, end := results.Shard{Index: indexes[i], Count: count}.String(), i
		for end+1 < len(indexes) && indexes[end+1] == indexes[end]+1 {
			end++
		}
		if end-i >= 3 {
			part, i = part+" to "+results.Shard{Index: indexes[end], Count: count}.String(), end
		}
		parts = append(parts, part)
	}
	if len(indexes) == 1 {
		return "shard " + parts[0]
	}
	return "shards " + strings.Join(parts, ", ")
}

// Terms lists for a Roll what a record owes to its scenario. Where files are kept
// is left out, since that differs between machines.
func Terms(s *results.Scenario) map[string]string {
	terms := map[string]string{"the scenario": s.Name, "the duration": s.Duration.String(), "the deadline": s.Deadline.String()}
	maps.Copy(terms, s.Conditions)
	return terms
}

// SeedsTerm writes a run's seeds for a Roll.
func SeedsTerm(seeds []uint64) string {
	for i, seed := range seeds {
		if seed != seeds[0]+uint64(i) {
			break
		} else if i > 0 && i == len(seeds)-1 {
			return fmt.Sprintf("%d to %d", seeds[0], seed)
		}
	}
	return strings.Trim(fmt.Sprint(seeds), "[]")
}

package tune

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/herdlab/herdlab/internal/luck"
	"github.com/herdlab/herdlab/report"
)

// The search goes in rounds. What a round tries depends only on the rounds before
// it, never on how many are to come, so a search that time cut short is repeated
// by asking for its number of candidates.
const (
	roundSize   = 16
	blindRounds = 4 // of policies drawn at random
	promotions  = 2 // the most candidates that a round examines on all seeds

	searchDraws = 0x74756e65 // keeps the search's draws apart from the simulation's
)

// search is an evolutionary search in which a candidate leads only once it has
// been examined on all of the search's seeds.
type search struct {
	name      string
	worlds    []*world
	objective *report.Metric
	space     *space
	random    luck.Source

	seen  map[Policy]bool
	tried []*Candidate
}

func (s *search) ranked() []*Candidate {
	return slices.SortedStableFunc(slices.Values(s.tried), (*Candidate).compare)
}

// leader returns the best examined candidate, or else the best, or else nil.
func (s *search) leader() *Candidate {
	ranked := s.ranked()
	if len(ranked) == 0 {
		return nil
	}
	return ranked[max(slices.IndexFunc(ranked, func(c *Candidate) bool { return c.depth >= examined }), 0)]
}

// unseen adds to list those of the policies that have not been tried.
func (s *search) unseen(list []Policy, policies ...Policy) []Policy {
	for _, p := range policies {
		if p = s.space.tidy(p); !s.seen[p] {
			s.seen[p], list = true, append(list, p)
		}
	}
	return list
}

// propose returns a round of new policies, or fewer if it can find no more.
func (s *search) propose() []Policy {
	var round []Policy
	if len(s.tried) == 0 {
		round = s.unseen(round, s.space.starters()...)
	}
	pools := s.parents()
	for tries := 0; len(round) < roundSize && tries < 100*roundSize; tries++ {
		p := s.space.any(&s.random)
		if len(s.tried) >= blindRounds*roundSize && s.random.IntN(16) > 0 {
			p = s.parent(pools)
			for more := true; more; more = s.random.IntN(3) == 0 {
				p = s.space.near(&s.random, p, s.parent(pools))
			}
		}
		round = s.unseen(round, p)
	}
	return round
}

// parents returns lists to breed from. Half are the best of all. The others keep
// the search wide: the best with and without a budget and a breaker, and the
// frontier of success against load.
func (s *search) parents() [][]*Candidate {
	ranked := s.ranked()
	top := ranked[:min(len(ranked), 6)]
	edge := frontier(ranked, (*Candidate).handicapped)
	pools := [][]*Candidate{top, top, top, top, top, edge, edge}
	for kind := range 4 {
		alike := slices.DeleteFunc(slices.Clone(ranked), func(c *Candidate) bool {
			return (c.Policy.Budget.Percent > 0) != (kind&1 > 0) || (c.Policy.Breaker.Failures > 0) != (kind&2 > 0)
		})
		if len(alike) > 0 {
			pools = append(pools, alike[:min(len(alike), 3)])
		}
	}
	return pools
}

func (s *search) parent(pools [][]*Candidate) Policy {
	return pick(&s.random, pick(&s.random, pools)).Policy
}

// try screens policies, and then examines those that seem to beat the leader.
func (s *search) try(ctx context.Context, policies []Policy) error {
	round := make([]*Candidate, len(policies))
	cores := runtime.GOMAXPROCS(0)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(cores)
	for i, p := range policies {
		group.Go(func() (err error) {
			round[i], err = s.judge(groupCtx, p, screened, 1+(cores-1)/len(policies))
			return err
		})
	}
	err := group.Wait()
	s.tried = append(s.tried, slices.DeleteFunc(round, func(c *Candidate) bool { return c == nil })...)
	if err != nil {
		return err
	}
	return s.promote(ctx, examined, promotions)
}

// promote takes a closer look at whichever candidate seems best, until the best is
// one that has been seen at the given depth, or it has looked the most times allowed.
func (s *search) promote(ctx context.Context, to depth, most int) error {
	for range most {
		best := slices.MinFunc(s.tried, (*Candidate).compare)
		if best.depth >= to {
			break
		}
		next := best.depth + 1
		if next == stressed && !slices.ContainsFunc(s.worlds, func(w *world) bool { return len(w.seeds[stressed]) > len(w.seeds[examined]) }) {
			best.depth = next // the scenarios are too large for more seeds
			continue
		}
		closer, err := s.judge(ctx, best.Policy, next, 0)
		if err != nil {
			return err
		}
		*best = *closer
	}
	return nil
}

// settle takes from the leader whatever it does as well without, and stresses it.
// If that puts another in the lead, it starts again, a few times at most.
func (s *search) settle(ctx context.Context) error {
	const rounds, looks = 4, 8
	for range rounds {
		leader := s.leader()
		err := s.try(ctx, s.unseen(nil, s.space.simpler(leader.Policy)...))
		if err == nil {
			err = s.promote(ctx, stressed, min(looks, 2+len(s.tried)/(2*roundSize)))
		}
		if err != nil || s.leader() == leader && leader.depth == stressed {
			return err
		}
	}
	return nil
}

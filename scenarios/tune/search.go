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
	return ranked[max(slices.IndexFunc(ranked, func(c *Candidate) bool { return c.depth == examined }), 0)]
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
	for i := 0; i < promotions && err == nil; i++ {
		best := slices.MinFunc(s.tried, (*Candidate).compare)
		if best.depth == examined {
			break
		}
		var closer *Candidate
		if closer, err = s.judge(ctx, best.Policy, examined, cores); err == nil {
			*best = *closer
		}
	}
	return err
}

// simplifications is the most rounds that simplify takes.
const simplifications = 3

// simplify takes from the leader whatever it does as well without.
func (s *search) simplify(ctx context.Context) error {
	for range simplifications {
		leader := s.leader()
		if err := s.try(ctx, s.unseen(nil, s.space.simpler(leader.Policy)...)); err != nil || s.leader() == leader {
			return err
		}
	}
	return nil
}

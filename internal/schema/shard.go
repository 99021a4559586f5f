package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxShards is the most parts that a run can be divided into.
const MaxShards = 10_000

// Shard says which part of a larger run a record holds.
type Shard struct {
	// Index counts from 0.
	Index int `json:"index"`
	Count int `json:"count"`
	// Command reproduces the whole run, undivided.
	Command string `json:"command,omitempty"`
	// Seeds are those of the whole run.
	Seeds []uint64 `json:"seeds,omitempty"`
	// Start is the time zero that live shards share.
	Start time.Time `json:"start,omitzero"`
	// Target is where live shards send their calls. It holds no secrets.
	Target string `json:"target,omitempty"`
	// AssumedProvider repeats the run's assumptions and notes about a provider that the
	// shard could not see. The provider's own recording replaces them.
	AssumedProvider []string `json:"supposed,omitempty"`
	// Expect and Baseline are kept for the merged run, since a shard is not judged.
	Expect   []string  `json:"expect,omitempty"`
	Baseline *Baseline `json:"baseline,omitempty"`
}

// ParseShard reads a shard's name, such as "0/4".
func ParseShard(text string) (Shard, error) {
	before, after, _ := strings.Cut(text, "/")
	index, err1 := strconv.Atoi(strings.TrimSpace(before))
	count, err2 := strconv.Atoi(strings.TrimSpace(after))
	if err1 != nil || err2 != nil {
		return Shard{}, errors.New("expected I/N, such as 0/4 for the first of four shards")
	}
	s := Shard{Index: index, Count: count}
	return s, s.Validate()
}

// Validate checks the index and the count.
func (s *Shard) Validate() error {
	switch {
	case s.Count < 1 || s.Count > MaxShards:
		return fmt.Errorf("a run has from 1 to %d shards, not %d", MaxShards, s.Count)
	case s.Index < 0 || s.Index >= s.Count:
		return fmt.Errorf("shards count from 0, so those of %d are 0/%[1]d to %d/%[1]d", s.Count, s.Count-1)
	}
	return nil
}

// String returns the shard's name, as ParseShard reads it.
func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Note tells the reader of a shard's own report what it is.
func (s *Shard) Note() string {
	return fmt.Sprintf(`This is only shard %s. "herdlab merge" joins the shards, and judges any expectations and baseline.`, s)
}

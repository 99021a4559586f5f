package results

import (
	"github.com/herdlab/herdlab/internal/schema"
	"github.com/herdlab/herdlab/internal/store"
)

//go:fix inline
const FileName = store.RunFile

//go:fix inline
const MaxFileSize = store.MaxSize

//go:fix inline
const MaxTrials = store.MaxTrials

//go:fix inline
func CheckTrials(strategies, seeds int) error { return store.CheckTrials(strategies, seeds) }

//go:fix inline
func WriteFile(path string, data []byte) error { return store.WriteFile(path, data) }

//go:fix inline
func (r *Run) Encode() ([]byte, error) { return store.Encode(store.Run, r) }

//go:fix inline
func Decode(data []byte) (*Run, error) { return store.Unmarshal(data, store.Run, (*Run).Validate) }

//go:fix inline
type Baseline = schema.Baseline

//go:fix inline
type BaselineStrategy = schema.BaselineStrategy

//go:fix inline
type BaselineLoad = schema.BaselineLoad

//go:fix inline
type Shard = schema.Shard

//go:fix inline
type TrialPeaks = schema.TrialPeaks

//go:fix inline
const MaxShards = schema.MaxShards

//go:fix inline
func ParseShard(text string) (schema.Shard, error) { return schema.ParseShard(text) }

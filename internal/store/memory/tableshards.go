package memory

import (
	"sync"
	"sync/atomic"

	"github.com/slowdoor/slowdoor/internal/store"
)

const (
	// tableShards is so many that growing and pruning can each do a whole shard under
	// its lock: that is a thousand keys of a million.
	tableShards = 1024

	shardsPerBlock = 16
)

type tableShard struct {
	mu sync.Mutex
	tallies

	// unsaved has the keys that have changed since the last save. For a sliding
	// log, the value is the time of its first stamp that has changed.
	unsaved map[store.MeterKey]int64
}

// shardBlocks are a table's shards. Each block is made when it is first needed, so that
// a program can have many limits with few keys.
type shardBlocks [tableShards / shardsPerBlock]atomic.Pointer[[shardsPerBlock]tableShard]

// of returns the shard for a key's hash.
func (b *shardBlocks) of(hash uint64) *tableShard {
	if sh := b.at(int(hash % tableShards)); sh != nil {
		return sh
	}
	return b.make(int(hash % tableShards))
}

func (b *shardBlocks) make(i int) *tableShard {
	b[i/shardsPerBlock].CompareAndSwap(nil, new([shardsPerBlock]tableShard))
	return b.at(i)
}

// at returns a shard by its number, or nil if it has not been made.
func (b *shardBlocks) at(i int) *tableShard {
	if block := b[uint(i)/shardsPerBlock].Load(); block != nil {
		return &block[uint(i)%shardsPerBlock]
	}
	return nil
}

// all yields the shards that have been made.
func (b *shardBlocks) all(yield func(*tableShard) bool) {
	for i := range tableShards {
		if sh := b.at(i); sh != nil && !yield(sh) {
			return
		}
	}
}

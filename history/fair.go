package history

// trimFairly removes items until limit are left, and keeps their order. It takes from the
// largest groups, so that a flood in one group pushes out nothing of a smaller one. Within
// a group it keeps the first items.
func trimFairly[T any, G comparable](items []T, limit int, groupOf func(*T) G) []T {
	if len(items) <= limit {
		return items
	}
	// An item's rank is how many of its group come before it.
	ranks, sizes, withRank := make([]int, len(items)), map[G]int{}, make([]int, len(items))
	for i := range items {
		group := groupOf(&items[i])
		ranks[i] = sizes[group]
		sizes[group]++
		withRank[ranks[i]]++
	}
	// All ranks below the cut fit, and leave room for some of the cut's own.
	cut, room := 0, limit
	for ; withRank[cut] <= room; cut++ {
		room -= withRank[cut]
	}
	kept := items[:0]
	for i, rank := range ranks {
		if rank == cut {
			room--
		}
		if rank < cut || rank == cut && room >= 0 {
			kept = append(kept, items[i])
		}
	}
	clear(items[len(kept):])
	return kept
}

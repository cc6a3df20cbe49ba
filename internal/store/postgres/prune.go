package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// prunedPages is how many of the table's pages one transaction prunes. They hold up to
// about 3,000 rows.
const prunedPages = 32

// Prune implements [store.Backend]. It goes through the table in the order of its pages,
// since the expiry has no index, and skips the rows that a decision is writing.
func (s *Store) Prune(ctx context.Context) (pruned int, err error) {
	var pages, now int64
	err = s.slowCall(ctx, readClock(&now),
		sql("select pg_relation_size($1::regclass) / current_setting('block_size')::int8", s.tables.state).into(&pages))
	if err != nil {
		return 0, err
	}
	now = s.Observe(now)
	for page := uint32(0); int64(page) < pages; page += prunedPages {
		var n int
		err := s.slowCall(ctx, begin, sql(`with removed as (delete from `+s.tables.state+` where ctid = any(array(
				select ctid from `+s.tables.state+` where ctid >= $1 and ctid < $2 and expires <= $3 for update skip locked)) returning 1)
			select count(*) from removed`,
			pgtype.TID{BlockNumber: page, Valid: true}, pgtype.TID{BlockNumber: page + prunedPages, Valid: true}, now).into(&n), commit)
		if err != nil {
			return pruned, err
		}
		pruned += n
	}
	return pruned, nil
}

// keepPruning prunes until the store is closed, unless another replica has just done so. It
// goes on while the store is full, since that is what makes room.
func (s *Store) keepPruning(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-s.Closed():
			return
		case <-ticker.C:
		}
		if s.conn.Load().Alive.Err() != nil {
			continue
		}
		var isOurs bool
		err := s.slowCall(context.Background(), begin,
			sql("update "+s.tables.format+" set pruned = "+serverTime+" where abs("+serverTime+" - pruned) >= $1 returning true",
				(interval*9/10).Milliseconds()).into(&isOurs), commit)
		if err == nil && isOurs {
			_, _ = s.Prune(context.Background()) // the supervisor reports an outage, and the next turn makes up for it
		}
	}
}

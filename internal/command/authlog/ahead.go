package authlog

import "cmp"

const batchSize = 512

// Read passes the records of all the logs to use, earliest first, whatever the
// order of the logs. Their times never go backwards. It is an error if there are none.
//
// The calls of use are made in another goroutine, while reading goes on.
func Read(sources []Source, opts Options, use func(*Record) error) (Stats, error) {
	var useErr error
	batches, done := make(chan []*Record, 4), make(chan struct{})
	go func() {
		defer close(done)
		for batch := range batches {
			for _, r := range batch {
				if useErr = use(r); useErr != nil {
					return
				}
			}
		}
	}()

	var batch []*Record
	send := func() error {
		select {
		case batches <- batch:
			batch = make([]*Record, 0, batchSize)
			return nil
		case <-done:
			return useErr
		}
	}
	stats, err := merge(sources, opts, func(r *Record) error {
		if batch = append(batch, r); len(batch) < batchSize {
			return nil
		}
		return send()
	})
	err = cmp.Or(err, send())
	close(batches)
	<-done
	return stats, cmp.Or(useErr, err)
}

package pgstore_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/pgstore"
)

// The store borrows the program's own pool, and makes its tables in the schema slowdoor.
func Example() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL")) // such as postgres://app@127.0.0.1/app
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	store, err := pgstore.Open(pgstore.Config{Pool: pool})
	if err != nil {
		log.Print(err)
		return
	}
	defer store.Close()

	guard, err := slowdoor.New(slowdoor.Config{Store: store, Secrets: []string{os.Getenv("SLOWDOOR_SECRET")}})
	if err != nil {
		log.Print(err)
		return
	}
	_, err = guard.Record(ctx, slowdoor.Login{User: "mara"}) // every replica now counts this failure
	fmt.Println(err)
}

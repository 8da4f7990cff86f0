package cluster_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/cluster"
)

// A job splits its work into children, and waits for them without holding a core.
func ExampleClientOf() {
	countPage := cluster.Func("countPage", func(_ context.Context, page string) (int, error) {
		return len(strings.Fields(page)), nil
	})
	countBook := cluster.Func("countBook", func(ctx context.Context, book string) (words int, _ error) {
		pages, err := countPage.Map(ctx, cluster.ClientOf(ctx), strings.Split(book, "\f"))
		if err != nil {
			return 0, err
		}
		counts, err := pages.Wait(ctx)
		for _, count := range counts {
			words += count
		}
		return words, err
	})
	ctx, node, closeNode := nodeWith(countPage, countBook)
	defer closeNode()

	fmt.Println(must(countBook.Submit(ctx, node, "call me Ishmael\fsome years ago")).Wait(ctx))
	// Output: 6 <nil>
}

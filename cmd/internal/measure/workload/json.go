package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/spf13/pflag"
)

func jsonFlags(fs *pflag.FlagSet) Program {
	s := serverFlags(fs)
	products := intFlag(fs, "products", boundedInt{5000, 1, 1_000_000}, "products that stay in memory")
	page := intFlag(fs, "page", boundedInt{200, 1, 10_000}, "products that a request handles")
	return func(ctx context.Context, stdout, _ io.Writer) error {
		return s.run(ctx, stdout, newCatalogue(*products, *page))
	}
}

type product struct {
	ID         int               `json:"id"`
	Name       string            `json:"name"`
	Cents      int               `json:"cents"`
	Tags       []string          `json:"tags"`
	Attributes map[string]string `json:"attributes"`
}

type catalogue struct {
	products []*product
	page     int
	served   atomic.Int64
}

func newCatalogue(products, page int) *catalogue {
	c := &catalogue{page: min(page, products)}
	for id := range products {
		c.products = append(c.products, &product{
			ID: id, Name: fmt.Sprint("Product ", id), Cents: 100 + id%9900,
			Tags:       []string{fmt.Sprint("shelf-", id%40), fmt.Sprint("brand-", id%300)},
			Attributes: map[string]string{"sku": fmt.Sprintf("%08d", id), "size": fmt.Sprint(id % 12)},
		})
	}
	return c
}

// ServeHTTP does what a gateway does: it decodes a page of JSON whose shape it
// does not know, adds a field, and encodes it again.
func (c *catalogue) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	first := int(c.served.Add(1) % int64(len(c.products)-c.page+1))
	var items []map[string]any
	upstream, err := json.Marshal(c.products[first : first+c.page])
	if err == nil {
		err = json.Unmarshal(upstream, &items)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	for _, item := range items {
		item["currency"] = "EUR"
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(items) // it fails only if the client has left
}

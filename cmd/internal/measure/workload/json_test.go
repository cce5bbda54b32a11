package workload

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestCatalogueServesWholePages(t *testing.T) {
	for products, want := range map[int]int{2: 2, 3: 3, 5: 3} {
		c := newCatalogue(products, 3)
		for range 7 {
			w := httptest.NewRecorder()
			c.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
			if got := strings.Count(w.Body.String(), `"currency":"EUR"`); got != want {
				t.Errorf("of %d products, got %d, want %d", products, got, want)
			}
		}
	}
}

package workload

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/spf13/pflag"
)

const (
	blockBytes = 4 << 10
	maxBlocks  = 1 << 16 // 256 MiB, under a second of hashing
)

func hashFlags(fs *pflag.FlagSet) Program {
	s := serverFlags(fs)
	blocks := intFlag(fs, "blocks", boundedInt{64, 0, maxBlocks}, "blocks to hash for each request, unless its URL has ?blocks=N")
	every := intFlag(fs, "long-every", boundedInt{0, 0, 1_000_000}, "make every Nth request a long one (0 for none)")
	factor := intFlag(fs, "long-factor", boundedInt{10, 1, 1000}, "how many times longer a long request is")
	return func(ctx context.Context, stdout, _ io.Writer) error {
		return s.run(ctx, stdout, &hasher{blocks: *blocks, longEvery: *every, longFactor: *factor})
	}
}

type hasher struct {
	blocks, longEvery, longFactor int
	served                        atomic.Int64
}

var block [blockBytes]byte

func (h *hasher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	blocks := boundedInt{h.blocks, 0, maxBlocks}
	if query := r.URL.Query(); query.Has("blocks") {
		if err := blocks.Set(query.Get("blocks")); err != nil {
			http.Error(w, "bad blocks: "+err.Error(), http.StatusBadRequest)
			return
		}
	}
	n := blocks.value
	if h.longEvery > 0 && h.served.Add(1)%int64(h.longEvery) == 0 {
		n = min(n*h.longFactor, maxBlocks)
	}
	digest := sha256.New()
	for range n {
		digest.Write(block[:])
	}
	fmt.Fprintf(w, "%d %x\n", n, digest.Sum(nil))
}

// Command etcd is a single member of etcd, with keys to read through gRPC or its JSON gateway.
package main

import (
	"context"
	"fmt"
	"net/url"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/wal"

	"github.com/fitprocs/fitprocs/cmd/bench/programs/internal/candidate"
)

const keys = 150

func main() { candidate.Main(start) }

func start(addr, dir string) error {
	client, peer := []url.URL{{Scheme: "http", Host: addr}}, []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir, config.LogLevel, config.EnableGRPCGateway = dir, "error", true
	config.ListenClientUrls, config.AdvertiseClientUrls = client, client
	config.ListenPeerUrls, config.AdvertisePeerUrls = peer, peer
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	// These only make the start quick: reads write nothing.
	config.UnsafeNoFsync, wal.SegmentSizeBytes = true, 64<<10
	config.TickMs, config.ElectionMs = 20, 100

	member, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	<-member.Server.ReadyNotify()
	for i := range keys {
		_, err := member.Server.Put(context.Background(), &etcdserverpb.PutRequest{
			Key:   fmt.Appendf(nil, "/services/orders/%03d", i),
			Value: fmt.Appendf(nil, `{"host":"orders-%03d.example","port":8080,"zone":"zone-%d","weight":100,"healthy":true}`, i, i%4),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

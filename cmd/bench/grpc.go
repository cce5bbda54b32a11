package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
)

// grpcClient makes one unary call again and again, over one HTTP/2 connection without TLS.
type grpcClient struct {
	*http.Transport
	url   string
	frame []byte
}

func newGRPCClient(url, message string) *grpcClient {
	c := &grpcClient{Transport: &http.Transport{Protocols: new(http.Protocols)}, url: url}
	c.Protocols.SetUnencryptedHTTP2(true)
	const uncompressed = 0
	c.frame = append(binary.BigEndian.AppendUint32([]byte{uncompressed}, uint32(len(message))), message...)
	return c
}

func (c *grpcClient) call(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(c.frame))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	resp, err := c.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		return err
	}
	// A call that fails at once has its status among the headers.
	if status := cmp.Or(resp.Trailer.Get("Grpc-Status"), resp.Header.Get("Grpc-Status")); status != "0" {
		return fmt.Errorf("gRPC status %q", status)
	}
	return nil
}

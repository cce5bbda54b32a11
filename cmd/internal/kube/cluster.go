// Package kube talks to a Kubernetes API server for kubectl-fitprocs. It keeps
// only the little of each object that the plugin uses, so that a whole cluster
// fits in memory.
package kube

import (
	"cmp"
	"time"

	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	schedulingclient "k8s.io/client-go/kubernetes/typed/scheduling/v1"
	"k8s.io/client-go/rest"
)

// Cluster is a client of one API server.
type Cluster struct {
	Core       coreclient.CoreV1Interface
	Apps       appsclient.AppsV1Interface
	Batch      batchclient.BatchV1Interface
	Scheduling schedulingclient.SchedulingV1Interface

	config *rest.Config
}

// Connect makes a client, without sending a request. Callers must bound how
// many requests they have in flight.
func Connect(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // the default of 5 a second would make a large cluster take many minutes
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Cluster{config: config}
	if c.Core, err = coreclient.NewForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	if c.Apps, err = appsclient.NewForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	if c.Batch, err = batchclient.NewForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	if c.Scheduling, err = schedulingclient.NewForConfigAndClient(config, client); err != nil {
		return nil, err
	}
	return c, nil
}

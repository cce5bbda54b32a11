package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

// Service is a port of a Service, and the path under which it has Prometheus' API. Any part
// may be empty, for one that is to be found.
type Service struct{ Namespace, Name, Port, Prefix string }

func (s Service) String() string {
	return strings.TrimSuffix(s.Namespace+"/"+s.Name+":"+s.Port, ":") + s.Prefix
}

var serviceText = regexp.MustCompile(`^(?:([a-z0-9-]+)/)?([a-z0-9-]+)(?::([a-z0-9-]+))?((?:/[\w-][\w.-]*)*)/?$`)

// ParseService reads NAME or NAMESPACE/NAME[:PORT][/PREFIX], or nothing.
func ParseService(text string) (Service, error) {
	m := serviceText.FindStringSubmatch(strings.TrimSpace(text))
	switch {
	case text == "":
		return Service{}, nil
	case m == nil:
		return Service{}, fmt.Errorf(`%q is not a Service, such as monitoring/prometheus:9090; for a URL, use "fitprocs advise"`, text)
	}
	return Service{m[1], m[2], m[3], m[4]}, nil
}

// Prometheus returns the way to a Prometheus through the API server.
func (c *Cluster) Prometheus(ctx context.Context, wanted Service) (history.Server, error) {
	service := wanted
	if wanted.Namespace == "" || wanted.Port == "" { // or else it needs no right to list Services
		list, err := c.Core.Services(wanted.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return history.Server{}, fmt.Errorf("cannot look for Prometheus, so name it with --prometheus NAMESPACE/NAME:PORT: %w", err)
		}
		if service, err = findPrometheus(list.Items, wanted); err != nil {
			return history.Server{}, err
		}
	}
	transport, err := rest.TransportFor(c.config)
	if err != nil {
		return history.Server{}, err
	}
	request := c.Core.RESTClient().Get().Namespace(service.Namespace).Resource("services").Name(service.Name + ":" + service.Port).SubResource("proxy").Suffix(service.Prefix)
	address := request.URL()
	address.RawQuery = "" // client-go's timeout, which Prometheus would take for its own
	return history.Server{
		URL: address, Transport: transport, Name: "the Service " + service.String(),
		Denied: fmt.Sprintf(`you need the right to get services/proxy in the namespace %s; if Prometheus itself asks for a password, use "fitprocs advise"`, service.Namespace),
	}, nil
}

// queriers are the Services that the usual charts make, best first. One that joins
// several Prometheus servers has the longest history.
var queriers = []struct {
	name   *regexp.Regexp
	prefix string
}{
	{regexp.MustCompile(`thanos-query-frontend$`), ""},
	{regexp.MustCompile(`thanos-quer(y|ier)$`), ""},
	{regexp.MustCompile(`mimir-query-frontend$`), "/prometheus"},
	{regexp.MustCompile(`(^|-)prometheus(-server|-k8s)?$`), ""},
	{regexp.MustCompile(`^prometheus-operated$`), ""},
}

func findPrometheus(services []corev1.Service, wanted Service) (Service, error) {
	matching := func(matches func(name string) bool, prefix string) (found []Service) {
		for _, s := range services {
			if matches(s.Name) && len(s.Spec.Ports) > 0 {
				found = append(found, Service{s.Namespace, s.Name, cmp.Or(wanted.Port, webPort(s.Spec.Ports)), cmp.Or(wanted.Prefix, prefix)})
			}
		}
		return found
	}
	found := matching(func(name string) bool { return name == wanted.Name }, "")
	for _, q := range queriers {
		if wanted.Name == "" && len(found) == 0 {
			found = matching(q.name.MatchString, q.prefix)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Service{}, fmt.Errorf("several Services could be Prometheus; give --prometheus one of %s", strings.Trim(fmt.Sprint(found), "[]"))
	case wanted.Name != "":
		return Service{}, fmt.Errorf("there is no Service %s; kubectl get services -A lists them", strings.TrimPrefix(wanted.String(), "/"))
	}
	return Service{}, errors.New(`no Service has one of Prometheus' usual names; name it with --prometheus NAMESPACE/NAME, or use "fitprocs advise" for one outside the cluster`)
}

// webPort passes over those for gRPC and for a reloader.
func webPort(ports []corev1.ServicePort) string {
	i := slices.IndexFunc(ports, func(p corev1.ServicePort) bool {
		return p.Port == 9090 || slices.Contains([]string{"web", "http", "http-web", "http-metrics"}, p.Name)
	})
	return fmt.Sprint(ports[max(i, 0)].Port)
}

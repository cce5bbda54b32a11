package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log"
	"net"
	"net/http"
	"slices"
	"time"
)

// serveWebhook serves an admission webhook at that address, on port 8443. It tells its
// certificate at /certificate.
func serveWebhook(address string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		log.Fatal(err)
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(address)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/certificate", func(w http.ResponseWriter, _ *http.Request) {
		_ = pem.Encode(w, &pem.Block{Type: "CERTIFICATE", Bytes: der})
	})
	server := &http.Server{
		Addr: ":8443", Handler: http.HandlerFunc(mutate),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}},
	}
	go func() { log.Fatal(server.ListenAndServeTLS("", "")) }()
}

type variable struct{ Name string }

// mutate takes the first container's GOMEMLIMIT from its memory limit. Like Istio's webhook,
// it merges that into an entry of the same name, and leaves any value beside it.
func mutate(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID    string
			Object struct {
				Spec struct{ Containers []struct{ Env []variable } }
			}
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	const from = `{"resourceFieldRef": {"resource": "limits.memory"}}`
	const entry = `{"name": "GOMEMLIMIT", "valueFrom": ` + from + `}`
	env := review.Request.Object.Spec.Containers[0].Env
	path, value := "", "["+entry+"]"
	if i := slices.Index(env, variable{"GOMEMLIMIT"}); i >= 0 {
		path, value = fmt.Sprintf("/%d/valueFrom", i), from
	} else if len(env) > 0 {
		path, value = "/-", entry
	}
	patch, _ := json.Marshal(fmt.Appendf(nil, `[{"op": "add", "path": "/spec/containers/0/env%s", "value": %s}]`, path, value))
	fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"response": {"uid": %q, "allowed": true, "patchType": "JSONPatch", "patch": %s}}`, review.Request.UID, patch)
}

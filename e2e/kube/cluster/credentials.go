//go:build linux

package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts:
  - name: test
    context: {cluster: test, user: admin}
clusters:
  - name: test
    cluster: {server: "https://%s:6443", certificate-authority: ca.crt}
users:
  - name: admin
    user: {client-certificate: admin.crt, client-key: admin.key}
`

// credentials returns, by file name, the keys and certificates of a cluster
// whose API server is at address. Every component acts as the one admin.
func credentials(address string, now time.Time) (map[string][]byte, error) {
	files := map[string][]byte{"kubeconfig": fmt.Appendf(nil, kubeconfig, address)}
	keys := map[string]*ecdsa.PrivateKey{}
	for _, name := range []string{"ca", "server", "admin", "accounts"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalECPrivateKey(key)
		if err != nil {
			return nil, err
		}
		keys[name], files[name+".key"] = key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
	}
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "fitprocs test cluster"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	for name, template := range map[string]*x509.Certificate{
		"ca": ca,
		"server": {
			Subject:     pkix.Name{CommonName: "kube-apiserver"},
			IPAddresses: []net.IP{net.ParseIP(address)},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		},
		"admin": {
			Subject:     pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		},
	} {
		// The guest's clock may be behind.
		template.NotBefore, template.NotAfter = now.Add(-time.Hour), now.AddDate(1, 0, 0)
		der, err := x509.CreateCertificate(rand.Reader, template, ca, &keys[name].PublicKey, keys["ca"])
		if err != nil {
			return nil, err
		}
		files[name+".crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	}
	delete(files, "ca.key") // nothing more is signed
	return files, nil
}

package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a certificate and its key, in memory and as PEM files.
type Certificate struct {
	CertFile, KeyFile string
	Pair              tls.Certificate
}

// Authority signs certificates. Its CertFile is what --trusted-ca-file takes.
type Authority struct {
	Certificate
	t testing.TB
}

// NewAuthority makes a self-signed authority.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	return &Authority{t: t, Certificate: sign(t, nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "authority " + rand.Text()},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	})}
}

// Issue signs a certificate that is good for a client, and for a server on loopback, unless one of
// changes says otherwise. commonName may be empty.
func (a *Authority) Issue(commonName string, changes ...func(*x509.Certificate)) Certificate {
	a.t.Helper()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName, Organization: []string{"tests"}},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	for _, change := range changes {
		change(template)
	}
	return sign(a.t, &a.Pair, template)
}

// RevocationList returns a list, in DER, that revokes the given certificates.
func (a *Authority) RevocationList(revoked ...Certificate) []byte {
	a.t.Helper()
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour)}
	for _, certificate := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: certificate.Pair.Leaf.SerialNumber, RevocationTime: time.Now()})
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, a.Pair.Leaf, a.Pair.PrivateKey.(*ecdsa.PrivateKey))
	Check(a.t, err)
	return der
}

// ClientConfig trusts this authority, and shows the given certificate if there is one.
func (a *Authority) ClientConfig(shown ...Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(a.Pair.Leaf)
	if len(shown) > 0 {
		// Go would otherwise hold back a certificate whose authority the server does not name.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &shown[0].Pair, nil
		}
	}
	return config
}

// ServerFlags has a server show this certificate.
func (c Certificate) ServerFlags() []string {
	return []string{"--cert-file", c.CertFile, "--key-file", c.KeyFile}
}

func sign(t testing.TB, signer *tls.Certificate, template *x509.Certificate) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(24 * time.Hour)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Check(t, err)

	directory := t.TempDir()
	c := Certificate{CertFile: filepath.Join(directory, "cert.pem"), KeyFile: filepath.Join(directory, "key.pem")}
	Check(t, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	Check(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	c.Pair, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	Check(t, err)
	return c
}

package packaging

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"skiff/tests/harness"
)

// serveNames answers that every name is 127.0.0.1.
func serveNames(t *testing.T) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:53")
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			size, sender, err := socket.ReadFrom(packet)
			var message dnsmessage.Message
			if err != nil || message.Unpack(packet[:size]) != nil {
				return
			}
			message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
			if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			reply, _ := message.Pack()
			_, _ = socket.WriteTo(reply, sender) // The client asks again.
		}
	}()
}

// serveRefusals is an S3 service that refuses every request in words that a test can know.
func serveRefusals(t *testing.T, authority *harness.Authority, name string) (url string) {
	issued := authority.Issue(name, func(c *x509.Certificate) { c.DNSNames = []string{name} })
	pair, err := tls.LoadX509KeyPair(issued.CertFile, issued.KeyFile)
	check(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>AccessDenied</Code><Message>reached "+name+"</Message></Error>", http.StatusForbidden)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", name, 1)
}

func TestHostNamesResolveWithoutTheMachinesLibraries(t *testing.T) {
	forEachArchitecture(t, func(t *testing.T, architecture string) {
		r, authority := emptyRoot(t, architecture), harness.NewAuthority(t)
		// All but the first of these are shared libraries, which a static program must not load.
		r.write("etc/nsswitch.conf", "hosts: files mdns4_minimal [NOTFOUND=return] resolve myhostname\n")
		r.write("etc/hosts", "127.0.0.1 listed.test\n")
		r.write("etc/resolv.conf", "nameserver 127.0.0.1\n")
		r.write("etc/ssl/certs/ca-certificates.crt", readFile(t, authority.CertFile))
		// If this were read, OpenSSL would have no algorithms.
		r.write("usr/lib/ssl/openssl.cnf", "openssl_conf = a\n[a]\nalg_section = b\n[b]\ndefault_properties = fips=yes\n")
		r.serve("/skiffd")

		reach := func(name string) {
			r.start("/skiffctl", "--endpoints", name+":2379", "put", "a", "b").Succeed()
			r.env = []string{"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=secret",
				"AWS_ENDPOINT_URL=" + serveRefusals(t, authority, name)}
			r.start("/skiffd", "--data-dir", "/other", "--backup-to", "s3://bucket/skiff", "--restore-if-empty").Fail("reached " + name)
		}
		reach("listed.test")
		serveNames(t)
		reach("unlisted.test")
	})
}

package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"skiff/tests/harness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, contents []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func savePEM(t *testing.T, kind string, der []byte) string {
	return save(t, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// A signer is a new key for one method, and its files.
type signer struct {
	method                  jwt.SigningMethod
	private, public         any
	privateFile, publicFile string
}

func newSigner(t *testing.T, method string) signer {
	s := signer{method: jwt.GetSigningMethod(method)}
	switch method[:2] {
	case "HS":
		secret := []byte(rand.Text() + "\n") // The line's end is part of the secret.
		s.private, s.public, s.privateFile = secret, secret, save(t, secret)
		return s
	case "RS":
		key := must(rsa.GenerateKey(rand.Reader, 2048))
		s.private, s.privateFile = key, savePEM(t, "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))
	case "PS":
		key := must(rsa.GenerateKey(rand.Reader, 2048))
		s.private, s.privateFile = key, savePEM(t, "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
	case "ES":
		curves := map[string]elliptic.Curve{"ES256": elliptic.P256(), "ES384": elliptic.P384(), "ES512": elliptic.P521()}
		key := must(ecdsa.GenerateKey(curves[method], rand.Reader))
		s.private, s.privateFile = key, savePEM(t, "EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key)))
	case "Ed":
		_, key, _ := ed25519.GenerateKey(nil)
		s.private, s.privateFile = key, savePEM(t, "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
	}
	s.public = s.private.(crypto.Signer).Public()
	s.publicFile = savePEM(t, "PUBLIC KEY", must(x509.MarshalPKIXPublicKey(s.public)))
	return s
}

// setting is a value for --auth-token.
func (s signer) setting() string {
	return "jwt,sign-method=" + s.method.Alg() + ",priv-key=" + s.privateFile
}

func (s signer) sign(claims jwt.MapClaims) string {
	return must(jwt.NewWithClaims(s.method, claims).SignedString(s.private))
}

func (p *pair) authRevision() uint64 {
	return p.expect(ok, nobody, pb.Auth_AuthStatus_FullMethodName, &pb.AuthStatusRequest{}).(*pb.AuthStatusResponse).AuthRevision
}

func (p *pair) claimsOf(user string) jwt.MapClaims {
	return jwt.MapClaims{"username": user, "revision": p.authRevision(), "exp": time.Now().Add(time.Hour).Unix()}
}

func TestJWTOfEachFamily(t *testing.T) {
	t.Parallel()
	methods := []string{"HS256", "RS256", "PS384", "ES256", "ES512", "EdDSA"}
	if !testing.Short() {
		methods = append(methods, "HS384", "HS512", "RS384", "RS512", "PS256", "PS512", "ES384")
	}
	for _, method := range methods {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			s := newSigner(t, method)
			setting := s.setting() + ",ttl=1h30m"
			if s.publicFile != "" {
				setting += ",pub-key=" + s.publicFile
			}
			p := secured(t, "--auth-token="+setting)

			for _, issuer := range p.sides() {
				p.mustLogin("owner")
				token, claims := issuer.tokens["owner"], jwt.MapClaims{}
				_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return s.public, nil },
					jwt.WithValidMethods([]string{method}), jwt.WithExpirationRequired())
				if err != nil {
					t.Fatalf("%s's token: %v", issuer.name, err)
				}
				left := time.Until(must(claims.GetExpirationTime()).Time)
				if len(claims) != 3 || claims["username"] != "owner" || claims["revision"] != float64(p.authRevision()) ||
					left > 90*time.Minute || left < 90*time.Minute-harness.Patience {
					t.Errorf("%s's token claims %v", issuer.name, claims)
				}
				// Each takes the other's, so clients stay logged in when one replaces the other.
				p.hold("owner", token)
				p.put(ok, "owner", "app/key", 0)
				p.put(denied, "owner", "other/key", 0)
			}

			p.hold("stranger", newSigner(t, method).sign(p.claimsOf("root")))
			p.get(invalidToken, "stranger", "app/key")
		})
	}
}

func TestJWTVerifyOnly(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"RS256", "ES256", "EdDSA"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			s := newSigner(t, method)
			p := start(t, "--auth-token=jwt,sign-method="+method+",pub-key="+s.publicFile).enable()
			if got := p.login("owner", passwordOf("owner")); !got.is("verify-only") {
				t.Errorf("logging in gave %s", got)
			}
			p.hold("owner", s.sign(p.claimsOf("owner")))
			p.put(ok, "owner", "app/key", 0)
			p.put(denied, "owner", "other/key", 0)
		})
	}
}

func TestJWTClaims(t *testing.T) {
	t.Parallel()
	s := newSigner(t, "RS256")
	p := secured(t, "--auth-token="+s.setting())
	good, now := p.claimsOf("owner"), time.Now().Unix()
	with := func(name string, value any) string {
		claims := maps.Clone(good)
		if claims[name] = value; value == nil {
			delete(claims, name)
		}
		return s.sign(claims)
	}
	token := s.sign(good)
	for name, c := range map[string]struct{ token, want string }{
		"good":                  {token, ok},
		"as a bearer":           {"Bearer " + token, ok},
		"with another claim":    {with("sub", []int{1}), ok},
		"that never expires":    {with("exp", nil), ok},
		"with a fraction":       {with("exp", float64(now)+3600.5), ok},
		"expired":               {with("exp", now-1), invalidToken},
		"with a date in words":  {with("exp", "tomorrow"), invalidToken},
		"valid already":         {with("nbf", now-60), ok},
		"not yet valid":         {with("nbf", now+3600), invalidToken},
		"without a user":        {with("username", nil), invalidToken},
		"with a number as user": {with("username", 7), invalidToken},
		"of an unknown user":    {with("username", "ghost"), denied},
		"of an empty user":      {with("username", ""), denied},
		"without a revision":    {with("revision", nil), invalidToken},
		"with it in words":      {with("revision", "99"), invalidToken},
		"of revision zero":      {with("revision", 0), noIdentity},
		"of an old revision":    {with("revision", p.authRevision()-1), oldRevision},
		"cut short":             {token[:len(token)-8], invalidToken},
		"with a fourth part":    {token + ".e30", invalidToken},
		"of dots":               {"..", invalidToken},
		"unsigned":              {signer{method: jwt.SigningMethodNone, private: jwt.UnsafeAllowNoneSignatureType}.sign(good), invalidToken},
		"with another hash":     {signer{method: jwt.SigningMethodRS512, private: s.private}.sign(good), invalidToken},
		"of another family":     {signer{method: jwt.SigningMethodHS256, private: must(os.ReadFile(s.publicFile))}.sign(good), invalidToken},
	} {
		t.Run(name, func(t *testing.T) {
			p := p.in(t)
			p.hold(name, c.token)
			p.get(c.want, name, "app/key")
			p.put(c.want, name, "app/key", 0)
			p.ask(name, pb.Auth_UserList_FullMethodName, &pb.AuthUserListRequest{})
		})
	}
}

func TestJWTGoesStaleWithAnyChange(t *testing.T) {
	t.Parallel()
	p := secured(t, "--auth-token="+newSigner(t, "ES256").setting())
	p.restart(syscall.SIGTERM)
	p.get(ok, "owner", "app/key")

	p.expect(ok, "root", pb.Auth_RoleAdd_FullMethodName, &pb.AuthRoleAddRequest{Name: "unrelated"})
	for _, who := range []string{"owner", "root"} {
		p.get(oldRevision, who, "app/key")
		p.put(oldRevision, who, "app/key", 0)
		p.expect(oldRevision, who, pb.Watch_Watch_FullMethodName, watchOf("app/key", ""))
	}
	// Or an administrator could not make two changes in a row.
	roles := p.expect(ok, "root", pb.Auth_RoleList_FullMethodName, &pb.AuthRoleListRequest{}).(*pb.AuthRoleListResponse)
	if !slices.Contains(roles.Roles, "unrelated") {
		t.Errorf("the roles are %q", roles.Roles)
	}
	p.mustLogin("owner")
	p.put(ok, "owner", "app/key", 0)
}

func TestJWTExpiresEvenInUse(t *testing.T) {
	t.Parallel()
	p := start(t, "--auth-token="+newSigner(t, "HS256").setting()+",ttl=1s").enable()
	p.mustLogin("owner")
	for _, s := range p.sides() {
		harness.Eventually(t, s.name+"'s token to expire", func() bool {
			return p.askOne(s, "owner", etcdRPC(pb.KV_Range_FullMethodName), &pb.RangeRequest{Key: key}).is(invalidToken)
		})
	}
	p.get(invalidToken, "owner", "app/key")
}

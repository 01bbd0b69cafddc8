// Package reliability checks the promises of docs/reliability.md that need a real skiffd. Under
// -short each check is brief, and judges only what does not depend on the machine's speed.
package reliability

import (
	"flag"
	"math/rand/v2"

	"skiff/tests/harness"
)

const mib = 1 << 20

var (
	check = harness.Check
	seed  = flag.Uint64("seed", 1, "of the first random run")
)

// noise does not compress.
func noise(random *rand.Rand, size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())}).Read(bytes)
	return bytes
}

// Etcd is the released etcd, unchanged: the reference that tests and benchmarks compare Skiff with.
// tools/test builds it as build/bin/etcd.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }

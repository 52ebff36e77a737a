// Package cores divides the loading of large arrays among the processor's cores.
package cores

import (
	"cmp"
	"runtime"
	"sync"
)

// Share divides the range from 0 to n among as many cores as some number of values can
// keep busy, and returns the first error.
func Share(values, n int, do func(from, to int) error) error {
	const valuesPerCore = 1 << 18
	errs := make([]error, min(1+values/valuesPerCore, runtime.GOMAXPROCS(0)))
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = do(i*n/len(errs), (i+1)*n/len(errs)) })
	}
	group.Wait()
	return cmp.Or(errs...)
}

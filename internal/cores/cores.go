// Package cores divides the loading of large arrays among the processor's cores.
package cores

import (
	"cmp"
	"runtime"
	"sync"
)

// Share divides the range from 0 to n among the cores, as [Each] does.
func Share(values, n int, do func(from, to int) error) error {
	return Each(values, runtime.GOMAXPROCS(0), func(share, shares int) error { return do(share*n/shares, (share+1)*n/shares) })
}

// Each does one share on each of as many cores, up to a limit, as some number of values
// can keep busy, and returns the first error.
func Each(values, limit int, do func(share, shares int) error) error {
	const valuesPerCore = 1 << 18
	errs := make([]error, min(1+values/valuesPerCore, limit))
	var group sync.WaitGroup
	for i := 1; i < len(errs); i++ {
		group.Go(func() { errs[i] = do(i, len(errs)) })
	}
	errs[0] = do(0, len(errs))
	group.Wait()
	return cmp.Or(errs...)
}

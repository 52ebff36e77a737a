//go:build !unix || aix || solaris

package h5

import "os"

func lockDirectory(string) (unlock func()) { return func() {} }

// hasWriter cannot tell, but Windows does not replace a file that is open.
func hasWriter(*os.File) bool { return false }

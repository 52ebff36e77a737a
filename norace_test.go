//go:build !race

package lstmrt_test

const raceDetector = false

package onnx

import "fmt"

// The kinds of error that stop an interpretation.
type (
	// damage is a fault of the file, whatever is asked of it.
	damage struct{ error }
	// unrunnable is a refusal that --layer would not get around.
	unrunnable struct{ error }
	// stop carries an error up the interpreter's recursion, as far as [catch].
	stop struct{ err error }
)

func (d damage) Unwrap() error { return d.error }

func refuse(format string, args ...any) { panic(stop{fmt.Errorf(format, args...)}) }

func refuseLSTM(format string, args ...any) { panic(stop{unrunnable{fmt.Errorf(format, args...)}}) }

func damaged(format string, args ...any) { panic(stop{damage{fmt.Errorf(format, args...)}}) }

// catch runs f, and returns the error that it stopped with.
func catch(f func()) (err error) {
	defer func() {
		r := recover()
		s, stopped := r.(stop)
		if r != nil && !stopped {
			panic(r)
		}
		err = s.err
	}()
	f()
	return nil
}

// Package chain turns a file's named weights and the user's flags into a network.
package chain

// Options are the loading flags. The zero value gives none of them.
type Options struct {
	Layer       string   // --layer
	Chain       string   // --chain
	ForgetBias  *float32 // --forget-bias
	Activations string   // --activations, as GATE,CELL
	Group       string   // --group, in an HDF5 file

	// The geometry of an opaque cuDNN buffer.
	InputSize, HiddenSize, Layers int
	Bidirectional                 bool

	// Training asks for the training state too. It is no flag.
	Training bool
}

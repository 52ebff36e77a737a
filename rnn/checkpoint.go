package rnn

// A Checkpoint is what a file holds.
type Checkpoint struct {
	Format   string // such as "tf" or "native"
	Network  *Network
	Training *Training // nil unless the file has state that training can resume from
	Tensors  []Tensor  // all that the file holds, used or not
	Settings []Setting // whatever changes the result and is no tensor
	Frozen   []string  // what a Keras file marks as not trainable, named as for [Recipe]
}

// A Tensor describes one stored array.
type Tensor struct {
	Name  string `json:"name"`
	Type  string `json:"type"` // as stored, such as "float32"
	Shape []int  `json:"shape"`
	Role  Role   `json:"role"`
	// Restored says that this optimizer state is part of the checkpoint's Training.
	Restored bool `json:"restored,omitzero"`
}

// A Role says what became of a [Tensor].
type Role string

// The roles of a tensor.
const (
	Used      Role = "used"      // part of the network, or a second form of such a part
	Unused    Role = "unused"    // a weight that the network leaves out
	Optimizer Role = "optimizer" // training state: slots, moving averages and counters
)

// A Setting records a value and where it came from.
type Setting struct {
	Layer  string `json:"layer"` // the cell or stack that it applies to
	Name   string `json:"name"`  // such as "forget-bias"
	Value  string `json:"value"`
	Source string `json:"source"` // such as "model.ckpt.meta" or "--forget-bias"
}

// A RefusedError is the error for a sound file that cannot be run as asked.
type RefusedError struct {
	Contents *Checkpoint // what the file holds; its Network is nil
	Err      error       // why it is refused, and the flags that would work
}

func (e *RefusedError) Error() string { return e.Err.Error() }

func (e *RefusedError) Unwrap() error { return e.Err }

package tf

import (
	"regexp"
	"strings"
)

// A spelling is how one generation of cells names its variables. A name that
// ends in _0 is the first of several blocks of rows.
type spelling struct {
	kernel, bias, projection string
	peepholes                [3]string // input, forget, output
}

var (
	diagonals = [3]string{"w_i_diag", "w_f_diag", "w_o_diag"}
	spellings = []spelling{
		{"kernel", "bias", "projection/kernel", diagonals},                   // since 1.2
		{"weights", "biases", "projection/weights", diagonals},               // 1.0 and 1.1
		{kernel: "Linear/Matrix", bias: "Linear/Bias"},                       // BasicLSTMCell in 0.12
		{"W_0", "B", "W_P_0", [3]string{"W_I_diag", "W_F_diag", "W_O_diag"}}, // LSTMCell in 0.12
		{"W", "b", "", [3]string{"wci", "wcf", "wco"}},                       // LSTMBlockCell in 0.12
	}
)

// class reduces a scope's last component to the class that it is named after, so
// that basic_lstm_cell_1 and BasicLSTMCell are the same.
func class(scope string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimRight(base(scope), "0123456789"), "_", ""))
}

const cudnnCellClass = "cudnncompatiblelstmcell"

var (
	lstmClass = regexp.MustCompile(`lstm(block)?(fused)?cell$|^lstmblockwrapper$`)
	// Block cells have no choice of activation.
	blockClass = regexp.MustCompile(`^(lstm(block|fused|blockfused)cell|lstmblockwrapper|` + cudnnCellClass + `)$`)
	denseClass = regexp.MustCompile(`^(dense|fullyconnected|linear|projection|(in|out)putprojection(wrapper)?)$`)
)

// otherClasses are the recurrent layers that are no LSTM.
var otherClasses = map[string]string{
	"grucell": gru, "grublockcell": gru, "cudnncompatiblegrucell": gru, "cudnngru": gru, "indygrucell": gru,
	"basicrnncell": plainRNN, "cudnnrnntanh": plainRNN, "cudnnrnnrelu": plainRNN, "indrnncell": plainRNN,
	"nascell": "a NAS cell", "nasrnn": "a NAS cell", "ugrnncell": "a UGRNN cell", "srucell": "an SRU cell",
	"intersectionrnncell": "an intersection RNN cell",
}

const (
	gru      = "a GRU"
	plainRNN = "a plain RNN"
)

// What sets a variant apart from the LSTM that runs here.
const (
	attention = "attention"
	highway   = "a highway connection"
	layerNorm = "layer normalization (layer-norm)"
	residual  = "a residual connection"
)

// variantClasses are the cells, and the wrappers around cells, that change an LSTM.
var variantClasses = map[string]string{
	"layernormbasiclstmcell": layerNorm, "layernormlstmcell": layerNorm,
	"coupledinputforgetgatelstmcell": "coupled input and forget gates",
	"attentioncellwrapper":           attention, "attentionwrapper": attention, "attentiondecoder": attention,
	"highwaywrapper": highway, "residualwrapper": residual,
	"phasedlstmcell": "a time gate (phased LSTM)", "weightnormlstmcell": "weight normalization",
	"timefreqlstmcell": "a time-frequency grid", "gridlstmcell": "a grid", "bidirectionalgridlstmcell": "a grid",
	"convlstmcell": "convolutions", "conv1dlstmcell": "convolutions", "conv2dlstmcell": "convolutions", "conv3dlstmcell": "convolutions",
	"glstmcell": "grouped gates", "indylstmcell": "independent recurrence",
}

var variantWords = []struct {
	in      *regexp.Regexp
	variant string
}{
	{regexp.MustCompile(`(?i)highway|carry_[wb]$`), highway},
	{regexp.MustCompile(`(?i)layer_?norm|/(gamma|beta)$`), layerNorm},
	{regexp.MustCompile(`(?i)attention|attn`), attention},
}

// variantIn names the variant that the name of a variable or an op points to, or returns "".
func variantIn(name string) string {
	for _, w := range variantWords {
		if w.in.MatchString(name) {
			return w.variant
		}
	}
	return ""
}

// scopeOfClass returns the outermost scope of a name that has one of these
// classes, and what the class stands for.
func scopeOfClass(name string, classes map[string]string) (scope, what string) {
	for at := name; at != ""; at = parent(at) {
		if found := classes[class(at)]; found != "" {
			scope, what = at, found
		}
	}
	return scope, what
}

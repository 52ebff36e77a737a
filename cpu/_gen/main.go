// Command gen writes the assembly kernels of package cpu, one file for each
// instruction set, into the parent directory.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	for _, set := range []isa{avx512, avx2, neon} {
		if err := write(set); err != nil {
			log.Fatalf("%s: %v", set.name, err)
		}
	}
}

// avo would hand out these registers if it ran short. AVX2 has no Y16 to Y31,
// and a dynamically linked program uses R15 to reach the constants.
var forbidden = regexp.MustCompile(`\b(Y1[6-9]|Y[23]\d|R15)\b`)

func write(set isa) error {
	g := &generator{Context: build.NewContext(), isa: set, data: map[string]operand.Mem{}, held: map[uint32]reg.Register{}}
	g.ConstraintExpr("!noasm")
	g.jobKernel("run")
	g.activateKernel()
	g.rectifyKernel()
	g.exponentiateKernel()
	g.unwindKernel()
	g.adamKernel()
	if g.rounds = !set.arm; g.rounds {
		g.jobKernel("runRounded")
	}
	file, err := g.Result()
	if err != nil {
		return err
	}
	file.Includes = append(file.Includes, "go_asm.h")
	if err := pass.Compile.Execute(file); err != nil {
		return err
	}
	suffix := "_amd64.s"
	if set.arm {
		suffix = "_arm64.s"
		if err := pass.FunctionPass(translate).Execute(file); err != nil {
			return err
		}
	}
	text, err := printer.NewGoAsm(printer.Config{Name: "avo from cpu/_gen"}).Print(file)
	if err != nil {
		return err
	}
	if register := forbidden.Find(text); register != nil && !set.arm {
		return fmt.Errorf("the kernel needs too many registers: it uses %s", register)
	}
	return os.WriteFile("../"+strings.ToLower(set.name)+suffix, text, 0o666)
}

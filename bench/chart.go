package bench

import (
	"cmp"
	"html/template"
	"io"
	"math"
)

var chart = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {{.Height}}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="10" y="20" font-weight="bold">Speed, as a share of the fastest (longer is better)</text>
<text x="10" y="38">{{.Setup}}</text>
{{- range .Bars}}
<g transform="translate(190 {{.Y}})"><text x="-8" y="10" text-anchor="end">{{.Shape}}</text><rect width="{{.Width}}" height="11" fill="{{.Colour}}"/><text x="{{.Width}}" dx="5" y="10" font-size="10">{{.Name}}, {{printf "%.1f" .Microseconds}} µs</text></g>
{{- end}}
</svg>
`))

type bar struct {
	Shape, Name, Colour string
	Y, Width            int
	Microseconds        float64
}

// WriteChart draws the report as SVG: for each race, a bar for each contender's speed.
func (r *Report) WriteChart(w io.Writer) error {
	const top, barHeight, gap, fullWidth = 54, 13, 10, 420
	var bars []bar
	y := top
	for _, result := range r.Results {
		fastest := result.Timings[0].Seconds * min(1, cmp.Or(result.Speedup, 1))
		for i, t := range result.Timings {
			b := bar{Name: t.Name, Colour: "#b0b7c0", Y: y, Width: int(math.Round(fullWidth * fastest / t.Seconds)), Microseconds: t.Seconds * 1e6}
			if i == 0 {
				b.Shape, b.Colour = result.Name, "#1f6fc4"
			}
			bars, y = append(bars, b), y+barHeight
		}
		y += gap
	}
	return chart.Execute(w, map[string]any{"Height": y, "Setup": r.Setup, "Bars": bars})
}

package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/spillway-gateway/spillway/loadtest/internal/load"
	"github.com/spillway-gateway/spillway/loadtest/internal/target"
)

//go:embed chart.svg.tmpl
var chartSource string

var chartTemplate = template.Must(template.New("chart").Parse(chartSource))

// The chart's layout, in pixels.
const (
	margin      = 20
	columns     = 2
	panelWidth  = 420
	panelHead   = 44
	panelGap    = 18
	barPitch    = 22
	longestBar  = 240
	captionRoom = 30
)

type chart struct {
	Width, Height, CaptionY int
	Caption                 string
	Panels                  []panel
}

type panel struct {
	X, Y         int
	Title, About string
	Better       string
	Bars         []bar
}

type bar struct {
	Y, Length    int
	Server, Text string
	Own          bool
}

// WriteChart writes an SVG with a panel of bars for each figure of each
// workload. Every panel has its own linear scale, from zero.
func (r *Report) WriteChart(w io.Writer) error {
	c := chart{Width: 2*margin + columns*panelWidth, Caption: "Medians on " + r.Machine + "."}
	top, bottom := margin, margin
	for _, row := range r.Rows {
		for _, figure := range row.Figures {
			column := len(c.Panels) % columns
			if column == 0 {
				top = bottom
			}
			p := r.newPanel(row, figure)
			p.X, p.Y = margin+column*panelWidth, top
			bottom = max(bottom, top+panelHead+len(p.Bars)*barPitch+panelGap)
			c.Panels = append(c.Panels, p)
		}
	}
	if slices.ContainsFunc(c.Panels, starred) {
		c.Caption += " * has a remark under the table."
	}
	c.CaptionY, c.Height = bottom+captionRoom/3, bottom+captionRoom
	return chartTemplate.Execute(w, c)
}

func (r *Report) newPanel(row *Row, figure load.Figure) panel {
	p := panel{Title: row.Name + ": " + styles[figure].label, About: row.About, Better: "less"}
	if styles[figure].moreIsBetter {
		p.Better = "more"
	}
	cells := row.Cells
	if own := r.row(row.Baseline).cell(target.Gateway); own != nil {
		baseline := *own
		baseline.Server = "its " + row.Baseline
		cells = append(slices.Clip(cells), &baseline)
	}
	var largest float64
	for _, cell := range cells {
		largest = max(largest, cell.Median[figure])
	}
	for i, cell := range cells {
		b := bar{Y: panelHead + i*barPitch, Server: cell.Server, Text: cell.show(figure), Own: cell.Server == target.Gateway}
		if value := cell.Median[figure]; value > 0 {
			b.Length = max(int(longestBar*value/largest), 1)
		}
		p.Bars = append(p.Bars, b)
	}
	return p
}

func starred(p panel) bool {
	return slices.ContainsFunc(p.Bars, func(b bar) bool { return strings.HasSuffix(b.Text, "*") })
}

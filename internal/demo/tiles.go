package demo

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

const (
	tilesPath    = "/demo/api/tiles/{z}/{x}/{y}"
	deepestLevel = 22

	seaColor  = "#d3e3ec"
	landColor = "#f3f4f1"
	parkColor = "#dce9d6"
)

// serveTile answers with an SVG whose view box is that tile's part of the island.
func serveTile(w http.ResponseWriter, r *http.Request) {
	z, errZ := strconv.Atoi(r.PathValue("z"))
	x, errX := strconv.Atoi(r.PathValue("x"))
	y, errY := strconv.Atoi(r.PathValue("y"))
	if errZ != nil || errX != nil || errY != nil || z < 0 || z > deepestLevel {
		http.NotFound(w, r)
		return
	}
	world := worldMetres()
	size := world / math.Exp2(float64(z))
	left := float64(x)*size - world*(0.5+centreLon/360)
	top := float64(y)*size - world*(0.5-math.Asinh(math.Tan(centreLat*math.Pi/180))/(2*math.Pi))

	w.Header().Set("Content-Type", "image/svg+xml")
	w.Header().Set("Cache-Control", "max-age=600")
	_, _ = io.WriteString(w, fmt.Sprintf(
		`<svg xmlns="http://www.w3.org/2000/svg" width="384" height="384" viewBox="%f %f %f %[3]f">`+
			`<rect x="%f" y="%f" width="200%%" height="200%%" fill="%s"/>%s</svg>`,
		left, top, size, left-size/2, top-size/2, seaColor, islandSVG()))
}

// islandSVG draws the island, in metres from its centre.
var islandSVG = sync.OnceValue(func() string {
	var streets, avenues strings.Builder
	for i := -islandBlocks; i <= islandBlocks; i++ {
		roads := &streets
		if i%avenueEvery == 0 {
			roads = &avenues
		}
		at := float64(i)
		roads.WriteString(curve(-islandBlocks, islandBlocks, 1, func(t float64) point { return point{at, t} }))
		roads.WriteString(curve(-islandBlocks, islandBlocks, 1, func(t float64) point { return point{t, at} }))
	}
	coast := curve(0, 2*math.Pi, 0.02, shore) + "Z"
	return `<clipPath id="land"><path d="` + coast + `"/></clipPath><g clip-path="url(#land)">` +
		fill(coast, landColor) +
		stroke(streets.String(), "#e6e8e5", 7) +
		fill(parks(), parkColor) +
		`</g>` + stroke(curve(-islandBlocks, islandBlocks, 0.25, river), seaColor, 130) +
		`<g clip-path="url(#land)">` +
		stroke(avenues.String(), "#d6dad7", 27) +
		stroke(avenues.String(), "#fff", 19) + `</g>`
})

// parks outlines one in nine of the areas between avenues.
func parks() string {
	random := rand.New(rand.NewPCG(7, 7)) //nolint:gosec // scenery, the same at every start
	corners := [...]point{{0, 0}, {1, 0}, {1, 1}, {0, 1}}
	var outlines strings.Builder
	for x := -islandBlocks; x < islandBlocks; x += avenueEvery {
		for y := -islandBlocks; y < islandBlocks; y += avenueEvery {
			if random.IntN(9) > 0 {
				continue
			}
			outlines.WriteString(curve(0, 3, 1, func(i float64) point {
				return point{float64(x), float64(y)}.plus(corners[int(i)].times(avenueEvery))
			}))
		}
	}
	return outlines.String()
}

// curve returns SVG path data through at(t), for t from first to last.
func curve(first, last, step float64, at func(t float64) point) string {
	data := []byte("M")
	for t := first; t <= last; t += step {
		east, south := at(t).metres()
		data = fmt.Appendf(data, " %.0f %.0f", east, south)
	}
	return string(data)
}

func fill(path, color string) string { return `<path d="` + path + `" fill="` + color + `"/>` }

func stroke(path, color string, metres int) string {
	return fmt.Sprintf(`<path d="%s" fill="none" stroke="%s" stroke-width="%d"/>`, path, color, metres)
}

package main

import (
	"fmt"
	"slices"
	"strings"
)

const (
	panelWidth, panelHeight = 420, 194
	labelWidth, barWidth    = 130, 190
	titleHeight             = 44
)

// chart draws the headline suite's figures for many callers with Go values: a panel of bars for each workload.
func (l *lab) chart() string {
	panels := [][2]string{
		{"transform", "reshapes a 1 KB order"}, {"modbus", "decodes a 200-byte frame"},
		{"primes", "pure computation"}, {"add", "no work: the cost of a call"},
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Calls a second: denopool and its peers</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="16" y="28" font-size="16" font-weight="bold">Calls a second with %d callers on %d cores (longer is better)</text>
`, 2*panelWidth, titleHeight+2*panelHeight, crowd, cores)

	for i, panel := range panels {
		w := named(panel[0])
		meters := append([]meter{poolCalls(onePerCore, w, asValues, crowd)}, inProcess(w, asValues, crowd)...)
		meters = append(meters, piscinaCalls(w, asValues, crowd), piscinaTuned(w, asValues, crowd), httpWorkerCalls(w, crowd))
		rates := list(len(meters), func(i int) float64 { return quantile(l.figures[meters[i].id()].samples, 0.5) })

		fmt.Fprintf(&svg, `<g transform="translate(%d %d)">
<text x="16" y="20"><tspan font-weight="bold">%s</tspan><tspan dx="8" fill="#59636e">%s</tspan></text>
`, i%2*panelWidth, titleHeight+i/2*panelHeight, panel[0], panel[1])
		for bar, rate := range rates {
			y, length, colour := 34+24*bar, max(1, barWidth*rate/slices.Max(rates)), "#afb8c1"
			if bar == 0 {
				colour = "#0969da"
			}
			fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="18" fill="%s"/><text x="%.1f" y="%[2]d">%[9]s</text>
`, labelWidth, y+14, meters[bar].label, labelWidth+8, y, length, colour, labelWidth+14+length, strings.TrimSuffix(perSecond.format(rate), "/s"))
		}
		svg.WriteString("</g>\n")
	}
	return svg.String() + "</svg>\n"
}

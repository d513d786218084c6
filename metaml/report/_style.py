"""Style sheets. Text inherits its color and backgrounds are translucent, for dark themes."""

SCOPE_CLASS = "metaml-report"

# `&` is replaced by the scope class, so that no rule applies to the surrounding notebook.
SHARED_STYLE = """
& { --primary: #3b82d6; --warning: #d9730d; --error: #dc4a4a;
  --border: #8884; --surface: #8882;
  font: 14px/1.45 system-ui, sans-serif; max-width: 62rem; overflow-wrap: anywhere }
& .note { margin: .3em 0 .7em; opacity: .75 }
& dl { display: flex; flex-wrap: wrap; gap: .5em; margin: .6em 0 }
& dl > div { flex: 1 1 auto; padding: .5em .9em; border-radius: 6px; background: var(--surface) }
& dl dt, & dl dd { float: none; width: auto; margin: 0; padding: 0 }
& dl dt { font-size: .85em; font-weight: 400; opacity: .75 }
& dl dd { font-size: 1.4em; font-weight: 600 }
& summary { cursor: pointer }
& > details, & section > details { margin: .5em 0 }
& .scroll { overflow-x: auto }
& .scroll table { width: 100%; margin: 0; border-collapse: collapse; table-layout: auto;
  color: inherit; font-size: inherit; font-variant-numeric: tabular-nums }
& .scroll tbody tr:nth-child(n) { background: none }
& .scroll th, & .scroll td { padding: .3em .6em; border-bottom: 1px solid var(--border);
  text-align: left; vertical-align: top }
& .scroll th { font-size: .85em; font-weight: 600; overflow-wrap: normal }
& .scroll .number { text-align: right; white-space: nowrap }
& td .note { margin: 0; font-size: .85em; overflow-wrap: anywhere }
& .trial { width: 38% }
& .status { width: 26% }
& .secondary, & .kind, & .status { overflow-wrap: break-word }
& .stopped, & .pruned, & .timeout { color: var(--warning) }
& .failed { color: var(--error) }
& .name { width: 35% }
& .name + .number { width: 6em }
& .bar div { height: 1em; margin-top: .2em; border-radius: 2px; background: var(--primary) }
& .bar .negative { background: var(--warning) }
& .names { width: 75% }
& .names ul { display: flex; flex-wrap: wrap; gap: .25em; margin: 0; padding: 0; list-style: none }
& .names li { padding: 0 .45em; border-radius: 4px; background: var(--surface) }
@media (max-width: 40rem) {
  & .secondary { display: none }
  & .scroll th, & .scroll td { padding: .3em }
  & .trial { width: 45% }
  & .name { width: 50% }
}
""".replace("&", f".{SCOPE_CLASS}")

PAGE_STYLE = """
:root { color-scheme: light dark }
body { margin: 0 auto; padding: 1.5em 1em 4em }
h1 { margin: 0; font-size: 1.7em }
h2 { margin: 1.8em 0 0; font-size: 1.25em }
nav { display: flex; flex-wrap: wrap; gap: .2em 1.1em }
nav a { color: var(--primary); text-decoration: none }
nav { margin-top: 1em }
.overview { width: 100%; margin: .8em 0; border-collapse: collapse; table-layout: fixed }
.overview > * > tr > * { padding: .35em 0; border-bottom: 1px solid var(--border);
  text-align: left; vertical-align: top }
.overview > * > tr > th { width: 8.5em; padding-right: .6em; font-weight: 600;
  overflow-wrap: normal }
body .scroll table.costs { width: auto }
.overview .scroll .costs tr > * { padding: 0 1.2em 0 0; border: 0; white-space: normal }
.overview .scroll .costs th { font-size: 1em; font-weight: 400; opacity: .75 }
.side-by-side > div.scores { flex: 1 1 26em; max-width: min(100%, 36em) }
.scores td { overflow-wrap: normal }
td.estimate { font-weight: 600 }
figure { min-width: 0; margin: 0 }
figure .note { margin: 0; font-size: .85em }
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(17em, 1fr)); gap: 1em 2em }
.side-by-side { display: flex; flex-wrap: wrap; align-items: start; gap: 1em 3em }
.side-by-side > * { flex: 1 1 20em; max-width: min(100%, 36em) }
.side-by-side > :first-child { flex: 0 1 auto; max-width: 100% }
.side-by-side > .square { flex: 0 1 26em }

.plot { --gutter: calc(var(--label-length) * 7px + 8px); padding: 0 1em 0 var(--gutter) }
.plot > svg { display: block; width: 100%; height: 17em; overflow: visible }
.panels .plot > svg { height: 8em }
.effects .plot > svg { height: 10em }
.square .plot > svg { height: auto; aspect-ratio: 1 }
.plot p { font-size: .85em; opacity: .75 }
.plot .x { margin: 1.6em 0 0; text-align: center }
.plot .y { margin: .2em 0 .6em calc(-1 * var(--gutter)) }
.plot text { font-size: 11px; fill: currentColor; opacity: .75 }
.plot rect { fill: none; stroke: var(--border) }
.plot line { stroke: var(--surface) }
.solid, .member, .range, .histogram { color: var(--primary) }
.dashed, .other { color: #888 }
.stop, .forecast { color: var(--warning) }
.series-1 { color: #d9730d }
.series-2 { color: #2f9e6e }
.series-3 { color: #c559b4 }
.series-4 { color: #b8a000 }
.series-5 { color: #36b5c9 }
polyline { fill: none; stroke: currentColor; stroke-width: 2; vector-effect: non-scaling-stroke }
polyline.dashed { stroke-width: 1.5; stroke-dasharray: 6 4 }
polyline.forecast { stroke-dasharray: 2 3 }
polyline.range, i.range { opacity: .45 }
polyline.histogram { fill: currentColor; fill-opacity: .3; stroke-width: 1.5 }
circle { fill: currentColor }
circle.other { opacity: .6 }
.legend { display: flex; flex-wrap: wrap; gap: .1em 1.4em; margin: .5em 0 1em; padding: 0;
  list-style: none; font-size: .85em }
.legend i { display: inline-block; margin-right: .5em; vertical-align: middle }
i.member, i.other, i.stop { border: 4px solid; border-radius: 50% }
i.range { height: 1em; border-left: 2px solid }
i.solid { width: 1.8em; border-top: 2px solid }
i.dashed { width: 1.8em; border-top: 2px dashed }
i.forecast { width: 1.8em; border-top: 2px dotted }

body .scroll table.matrix { width: auto; white-space: nowrap }
.scroll .matrix th, .scroll .matrix td { padding: .7em 1em; border: 0; text-align: center;
  vertical-align: middle }
.scroll .matrix td:not(.recall) { border: 1px solid var(--border) }
.scroll .matrix tr > :first-child { text-align: right }
.scroll .compact th, .scroll .compact td { min-width: 1.6em; padding: .3em; font-size: .85em }
.scroll .compact thead th { vertical-align: bottom }
.rotated [scope=col] span { writing-mode: vertical-rl; rotate: 180deg }
.scroll .matrix .corner { font-weight: 400; opacity: .75 }
@media (max-width: 40rem) {
  .overview > * > tr > * { display: block }
  .overview > * > tr > th { width: auto; padding-bottom: 0; border: 0 }
  .overview > * > tr > td { padding-top: 0 }
  .scores { font-size: .9em }
  body .scores .scroll td.interval { white-space: normal }
}
.zero { color: #8887 }
.correct { background: rgb(59 130 214 / calc(.08 + .55 * var(--fraction))) }
.incorrect { background: rgb(217 115 13 / calc(.12 + .7 * var(--fraction))) }
"""

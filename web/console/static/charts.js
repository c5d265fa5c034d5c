// Draws each [data-chart] with Plotly, which is loaded only where there is one.

let plotly;
const load = () =>
  (plotly ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: document.body.dataset.plotly, onload, onerror }));
  }));

// The tokens are light-dark() pairs, which only the browser can resolve.
function colour(box, token) {
  box.style.color = `var(--${token})`;
  return getComputedStyle(box).color;
}

async function draw(box) {
  await load();
  const chart = JSON.parse(box.dataset.chart);
  const [grid, soft, raised, text] = ["line", "soft", "raised", "text"].map((token) => colour(box, token));
  const lines = chart.lines.map((line, index) => ({ ...line, color: line.overall ? text : colour(box, `line-${index % 6}`) }));
  const data = lines.map(({ name, x, y, color, overall, hidden }) => ({
    name, x, y,
    mode: y.length > 100 ? "lines" : "lines+markers",
    visible: hidden ? "legendonly" : true,
    line: { color, width: overall ? 1.5 : 2, dash: overall ? "dash" : "solid" },
    marker: { size: 5 },
  }));
  const shapes = lines.filter((line) => line.limit != null && !line.hidden).map(({ limit, color }) => (
    { type: "line", xref: "paper", x0: 0, x1: 1, y0: limit, y1: limit, line: { color, width: 1, dash: "dot" } }
  ));
  const axis = { gridcolor: grid, linecolor: grid, zeroline: false, automargin: true };
  const ticks = chart.ticks ? { tickvals: chart.ticks } : { nticks: Math.max(3, Math.floor(box.clientWidth / 110)) };
  const layout = {
    shapes,
    margin: { l: 10, r: 14, t: 10, b: 10 },
    font: { family: getComputedStyle(box).fontFamily, size: 12, color: soft },
    paper_bgcolor: raised,
    plot_bgcolor: raised,
    hovermode: "x unified",
    hoverdistance: -1,
    hoverlabel: { bgcolor: raised, bordercolor: grid, font: { color: text } },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    xaxis: { ...axis, ...ticks, type: chart.axis, showgrid: false, tickangle: 0, tickformat: chart.dates, hoverformat: chart.dates, spikethickness: 1 },
    yaxis: { ...axis, fixedrange: true, ticksuffix: " ", tickformat: chart.format.endsWith("%") ? ".1~%" : "", hoverformat: chart.format },
  };
  box.replaceChildren();
  await Plotly.newPlot(box, data, layout, { displayModeBar: false, responsive: true, showTips: false });
  if (chart.links) box.on("plotly_click", ({ points }) => location.assign(chart.links[points[0].pointIndex]));
}

export function drawCharts(root) {
  for (const box of root.querySelectorAll("[data-chart]")) draw(box);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts(document));

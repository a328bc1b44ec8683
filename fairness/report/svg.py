"""A matplotlib chart as inline SVG whose marks show their figures on hover, with no script."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from xml.etree import ElementTree

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

INK, MUTED, GRID = "#1b2430", "#566171", "#e2e6eb"
_SETTINGS_LOCK = Lock()  # matplotlib's settings belong to the whole process


@dataclass(frozen=True)
class Mark:
    """The shape and colour of a series. Shapes work without colour; `glyph` draws the same one in an HTML legend."""

    marker: str
    glyph: str
    colour: str
    size: float = 7.5


MARKS = (
    Mark("s", "■", INK, 7),
    Mark("^", "▲", "#b35400", 8),
    Mark("D", "◆", "#007a5a", 6.5),
    Mark("v", "▼", "#9c4a86", 8),
    Mark("o", "●", "#0f6cb0"),
    Mark("P", "✚", "#7a6a00", 8.5),
    Mark("X", "✖", "#a02a2a", 8.5),
)
WINNER = Mark("*", "★", "#0b57a4", 16)
POINT = Mark("o", "•", "#8b95a3", 4.5)


@dataclass(frozen=True)
class ChartView:
    """A drawn chart with what stands around it: a title, a legend, and its figures as `rows` of name, x and y."""

    title: str
    svg: Markup
    required: bool = False
    legend: Sequence[tuple[str, Mark]] = ()
    headings: Sequence[str] = ()
    rows: Sequence[tuple[str, float, float]] = ()


class Chart:
    """A chart that is being drawn.

    Users' text goes only into hover titles and the HTML around the chart, so no font has to cover it.
    """

    def __init__(self, x_label: str, y_label: str) -> None:
        self._figure = Figure(figsize=(4.3, 3.0))
        self._titles: dict[str, str] = {}
        # Fixed margins: automatic layout draws everything twice.
        self.axes = self._figure.add_axes((0.17, 0.16, 0.8, 0.8))
        self.axes.set_facecolor("none")
        self.axes.set_xlabel(x_label, color=MUTED, fontsize=9.5)
        self.axes.set_ylabel(y_label, color=MUTED, fontsize=9.5)
        self.axes.spines[["top", "right"]].set_visible(False)
        self.axes.spines[["left", "bottom"]].set_color(MUTED)
        self.axes.tick_params(colors=MUTED, labelsize=9, length=0)
        self.axes.grid(color=GRID, linewidth=0.7)
        self.axes.set_axisbelow(True)
        self.axes.margins(0.07, 0.12)
        self.axes.ticklabel_format(useOffset=False, scilimits=(-4, 5))
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))

    def line(
        self, xs: Sequence[float | None], ys: Sequence[float | None], colour: str, style: str = "-", width: float = 1.2
    ) -> None:
        """Draw a line through the points, broken where a figure is None."""
        points = np.array([xs, ys], dtype=float)
        self.axes.plot(*points, color=colour, linestyle=style, linewidth=width)

    def mark(self, x: float, y: float, mark: Mark, title: str, size: float | None = None) -> None:
        """Draw one point, which shows `title` on hover."""
        name = f"mark-{len(self._titles)}"
        self._titles[name] = title
        self.axes.plot(
            x, y, marker=mark.marker, color=mark.colour, markersize=size or mark.size, markeredgecolor="white",
            markeredgewidth=0.6, gid=name, clip_on=False, zorder=2.5 if mark is POINT else 3,
        )  # fmt: skip

    def svg(self, name: str, description: str) -> Markup:
        """Return the chart as markup. `name` must be unique on the page, since it salts the ids."""
        text = io.StringIO()
        with _SETTINGS_LOCK, rc_context({"svg.fonttype": "none", "svg.hashsalt": name}):
            self._figure.patch.set_visible(False)
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            FigureCanvasSVG(self._figure).print_svg(text, metadata=metadata)  # type: ignore[no-untyped-call]
        root = ElementTree.fromstring(text.getvalue())
        for element in list(root.iter()):
            # HTML knows SVG's names without their namespaces.
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {key.rpartition("}")[2]: " ".join(value.split()) for key, value in element.items()}
            element.tail = None
            element[:] = [child for child in element if not child.tag.endswith("}style")]
            if element.tag not in ("text", "tspan"):
                element.text = None
            if element.tag == "g" and (title := self._titles.get(element.attrib.pop("id", ""))):
                element.set("class", "mark")
                element.insert(0, ElementTree.Element("title"))
                element[0].text = title
        root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
        return Markup(ElementTree.tostring(root, encoding="unicode"))

"""The SVG primitives of the report's diagrams."""

from markupsafe import Markup

type Point = tuple[float, float]

ARROW_MARKER = Markup(
    '<defs><marker id="arrow" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" '
    'orient="auto"><path d="M0 0L8 4L0 8z"/></marker></defs>'
)
CHARACTER_WIDTH = 7
"""An upper estimate, in pixels."""


def draw_curve(
    start: Point, first_control: Point, second_control: Point, end: Point, css_class: str = ""
) -> Markup:
    """A cubic Bézier curve. With the `css_class` `needs` it ends in the ARROW_MARKER."""
    coordinates = " ".join(
        f"{value:.0f}" for point in (first_control, second_control, end) for value in point
    )
    marker = Markup(' marker-end="url(#arrow)"') if css_class == "needs" else ""
    return Markup('<path class="link {}" d="M{:.0f} {:.0f}C{}"{}/>').format(
        css_class, *start, coordinates, marker
    )


def draw_box(
    center: Point, width: float, height: float, css_class: str = "node", radius: int = 0, opacity: float = 1
) -> Markup:
    """A rectangle whose corners have `radius`."""
    template = Markup(
        '<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="{}" opacity="{:.2g}"/>'
    )
    return template.format(
        css_class, center[0] - width / 2, center[1] - height / 2, width, height, radius, opacity
    )


def draw_text(position: Point, text: str, anchor: str = "middle", vertical: bool = False) -> Markup:
    """`text`, centered across its baseline on `position`. `vertical` text reads upward."""
    x, y = (-position[1], position[0]) if vertical else position
    rotation = Markup(' transform="rotate(-90)"') if vertical else ""
    return Markup('<text x="{:.0f}" y="{:.0f}" text-anchor="{}"{}>{}</text>').format(
        x, y + 4, anchor, rotation, text
    )


def wrap_svg(elements: list[Markup], size: Point, label: str, css_class: str = "") -> Markup:
    """An image of `size`. `label` is its alternative text."""
    template = Markup(
        '<svg class="diagram {}" role="img" aria-label="{}" '
        'viewBox="0 0 {:.0f} {:.0f}" width="{:.0f}">{}</svg>'
    )
    return template.format(css_class, label, *size, size[0], Markup().join(elements))

"""A bar chart as SVG."""

from html import escape

_WIDTH, _LABELS, _VALUES, _ROW, _TOP = 720, 250, 70, 28, 44


def bar_chart(title, bars):
    """Each bar is a label, a value, and whether to highlight it. The background suits dark pages too."""
    bars = sorted(bars, key=lambda bar: -bar[1])
    height, scale = _TOP + _ROW * len(bars) + 12, (_WIDTH - _LABELS - _VALUES) / bars[0][1]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" width="{_WIDTH}" '
        'role="img" font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{_WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-weight="600">{escape(title)}</text>',
    ]
    for row, (label, value, is_highlighted) in enumerate(bars):
        top, length = _TOP + row * _ROW, max(value * scale, 1)
        colour = "#0b6bcb" if is_highlighted else "#9aa4af"
        parts += [
            f'<text x="{_LABELS - 10}" y="{top + 15}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{length:.1f}" height="20" fill="{colour}"/>',
            f'<text x="{_LABELS + length + 8:.1f}" y="{top + 15}">{value:,.0f}</text>',
        ]
    return "\n".join([*parts, "</svg>", ""])

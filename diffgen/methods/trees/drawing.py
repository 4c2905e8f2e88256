"""A tree as a picture. It runs from left to right with a line for each leaf, so any width fits."""

import unicodedata
from dataclasses import dataclass, field
from html import escape

from diffgen.methods.trees.rules import MISSING, branch_conditions
from diffgen.methods.trees.tree import Tree, TreeNode, class_names
from diffgen.schema.tables import Table

# The palette of Okabe and Ito, with grey for black, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#f0e442")
# In pixels: the height of a line, the width of a letter, a gap, the margin and a full bar.
LINE, LETTER, GAP, MARGIN, BAR = 24, 7.3, 14, 16, 64
# A longer name is cut short, in letters.
LONGEST = 44


def drawing(name: str, table: Table, tree: Tree) -> str:
    """Self-contained SVG, with no script and no link."""
    names = [MISSING if name is None else name for name in class_names(table)]
    page = _Page(table, names)
    title = _short(f"{name}: a private tree for {table.label}", 2 * LONGEST)
    page.text(MARGIN, page.next_line(), title, 'font-weight="bold"')
    page.text(MARGIN, page.next_line(), "Counts are noisy. Bars show each class's share.")
    page.legend()
    page.node(tree.root, MARGIN, "")
    width, height = round(page.right + MARGIN), page.next_line()
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-size="12" fill="#222" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">\n'
        f'<title>{escape(title)}</title>\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(page.parts)
        + "\n</svg>\n"
    )


@dataclass
class _Page:
    """The SVG elements so far, and how far down and right they reach."""

    table: Table
    classes: list[str]
    parts: list[str] = field(default_factory=list)
    bottom: int = 0
    right: float = 0

    def next_line(self) -> int:
        self.bottom += LINE
        return self.bottom

    def text(self, x: float, y: float, words: str, style: str = "") -> float:
        """Returns where the text ends."""
        self.parts.append(f'<text x="{x:.0f}" y="{y + 4:.0f}" {style}>{escape(words)}</text>')
        self.right = max(self.right, x + _width(words))
        return x + _width(words)

    def box(self, x: float, y: float, width: float, height: int, fill: str) -> None:
        self.parts.append(
            f'<rect x="{x:.1f}" y="{y - height / 2:.0f}" width="{width:.1f}" height="{height}" '
            f'fill="{fill}"/>'
        )

    def legend(self) -> None:
        x, y = float(MARGIN), self.next_line()
        for i, name in enumerate(self.classes):
            if x > 2 * LONGEST * LETTER:
                x, y = MARGIN, self.next_line()
            self.box(x, y, 12, 12, COLOURS[i % len(COLOURS)])
            x = self.text(x + 18, y, _short(name)) + GAP
        self.bottom += LINE // 2

    def node(self, node: TreeNode, x: float, condition: str) -> float:
        """Draws a node after its branch's condition, and returns the height of its line."""
        left = x + (_width(condition) + GAP / 2 if condition else 0)
        y = self._leaf(node, left) if node.column is None else self._split(node, node.column, left)
        if condition:
            self.text(x, y, condition)
        return y

    def _leaf(self, node: TreeNode, x: float) -> float:
        y = self.next_line()
        for i, share in enumerate(node.shares):
            if share:
                self.box(x, y, share * BAR, 12, COLOURS[i % len(COLOURS)])
                x += share * BAR
        name = _short(self.classes[node.prediction])
        x = self.text(x + GAP / 2, y, name, 'font-weight="bold"')
        self.text(x + GAP / 2, y, f"{max(node.shares):.0%} of {node.size:,.0f}", 'fill="#666"')
        return y

    def _split(self, node: TreeNode, column: int, x: float) -> float:
        name = _short(self.table.columns[column].name)
        width = _width(name) + GAP
        trunk = x + width + GAP
        conditions = list(map(_short, branch_conditions(self.table, node)))
        widest = max(map(_width, conditions))
        lines = []
        for condition, child in zip(conditions, node.children, strict=True):
            # Padding lines up the bars of sibling leaves.
            padding = 0 if child.children else round((widest - _width(condition)) / LETTER)
            lines.append(self.node(child, trunk + GAP + 4, condition + " " * padding))
        y = (lines[0] + lines[-1]) / 2
        twigs = "".join(f"M{trunk:.0f} {line:.0f}h{GAP}" for line in lines)
        self.parts.append(
            f'<path d="M{x + width:.0f} {y:.0f}h{GAP}M{trunk:.0f} {lines[0]:.0f}V{lines[-1]:.0f}'
            f'{twigs}" fill="none" stroke="#999"/>'
        )
        self.box(x, y, width, 20, "#e8edf2")
        self.text(x + GAP / 2, y, name, 'font-weight="bold"')
        return y


def _short(words: str, longest: int = LONGEST) -> str:
    """XML has no way to write most control characters, so they become spaces."""
    words = "".join(letter if letter.isprintable() else " " for letter in words)
    return words if len(words) <= longest else words[: longest - 1] + "…"


def _width(words: str) -> float:
    return LETTER * sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in words)

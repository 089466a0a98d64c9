"""Copies each figure that the manual shows from outputs/, at half its resolution."""

import re
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parent
pages = [DOCS.parent / "README.md", *DOCS.glob("*.md")]
text = "".join(page.read_text(encoding="utf-8") for page in pages)
for study, figure in sorted(set(re.findall(r"figures/(\w+/\w+)-(\w+)\.png", text))):
    image = Image.open(Path("outputs", study, f"{figure}.png")).convert("RGB").reduce(2)
    image.quantize().save(DOCS / "figures" / f"{study}-{figure}.png", optimize=True)

"""Run the README's example, and put its summary and its plot back in the README."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

from matplotlib import pyplot

HERE = Path(__file__).parent
README = HERE.parent / "README.md"

text = README.read_text(encoding="utf-8")
(example,) = re.findall(r"```python\n(.*?)```", text, flags=re.DOTALL)
with redirect_stdout(io.StringIO()) as printed:
    exec(example, {})
summary = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
text = re.sub(r"(?<=```text\n).*?(?=```)", lambda _: summary, text, count=1, flags=re.DOTALL)
README.write_text(text, encoding="utf-8")
pyplot.gcf().set_size_inches(7, 2.6)
pyplot.savefig(HERE / "readme.png", dpi=110, bbox_inches="tight")

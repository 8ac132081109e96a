"""The manual's examples run."""

import re
from pathlib import Path

from harness import cases
from processes import output_of

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    f"{page.stem}_{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@cases("code", EXAMPLES)
def test_an_example_runs(code):
    assert output_of(code + "print('done')", imports="").endswith("done")

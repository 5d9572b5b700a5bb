"""Sphinx's settings. The build runs every example and notebook, and shows what they print."""

import os
import re

from drinference import __version__

project = "drinference"
release = __version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
# The studies write fragments to generated/, for other pages to include.
exclude_patterns = ["_build", "generated/*.md", "**/.ipynb_checkpoints"]
html_theme = "furo"
html_show_copyright = False

default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_timeout = 300
nb_execution_raise_on_error = True
nb_merge_streams = True
# Show tables as they print, since the theme has no style for those of pandas and statsmodels.
nb_mime_priority_overrides = [("html", "text/html", None), ("html", "text/latex", None)]
# Warnings stop the build, but for the checks' own, which point to the example's line and which the
# pages print where they matter.
os.environ["PYTHONWARNINGS"] = (
    "error::UserWarning,error::RuntimeWarning,error::FutureWarning,default::UserWarning:__main__"
)
nb_output_stderr = "remove"

NOTEBOOK = "---\nfile_format: mystnb\nkernelspec: {name: python3, display_name: Python 3}\n---\n"


def run_examples(app, name, source):
    """Make a notebook of a page with Python blocks, so that its file can stay plain Markdown."""
    text, blocks = re.subn(r"(?m)^```python$", "```{code-cell} python", source[0])
    if blocks:
        source[0] = NOTEBOOK + text


def setup(app):
    app.connect("source-read", run_examples)

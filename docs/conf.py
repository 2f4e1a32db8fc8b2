"""`make docs` builds the manual, the docstrings and the stored notebooks into a site. A broken link fails it."""

project = "socembed"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/contents"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "docs/*.md",
    "docs/*.rst",
    "tutorials/*.ipynb",
    "notebooks/*.ipynb",
    "data_samples/*.md",
]
exclude_patterns = [".*", "build"]

myst_heading_anchors = 3
nb_execution_mode = "off"  # the tests run them
autodoc_member_order = "bysource"
autodoc_typehints = "none"

html_theme = "furo"
html_title = "socembed"
html_show_copyright = False
html_copy_source = False

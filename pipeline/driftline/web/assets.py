"""The page's files, and what a browser may do with them."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
# Scripts and styles are added by whoever serves the page. Trusted Types make it an error to turn text into markup.
POLICY = "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"

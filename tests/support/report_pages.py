"""Reading published pages without a browser."""

import html
import re

import pandas as pd


def read_manifest(paths):
    return pd.read_parquet(paths.reports / "manifest.parquet")


def find_page(paths, kind, language="en", **keys):
    """The file of the first page in the manifest that matches."""
    pages = read_manifest(paths)
    for column, value in {"kind": kind, "language": language, **keys}.items():
        pages = pages[pages[column] == value]
    return paths.reports / pages["path"].iloc[0]


def extract_text(markup):
    """What a reader sees of a file or of some markup."""
    markup = markup if isinstance(markup, str) else markup.read_text("utf-8")
    markup = re.sub(r"<(style|script)>.*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def find_table_row(file, name):
    """The markup of the first table row that is headed `name`."""
    rows = re.split(r"<tr\b[^>]*>|</tbody>", file.read_text("utf-8"))[1:]
    return next(row for row in rows if extract_text(re.split("<td|<small", row)[0]) == name)


def list_links(file):
    return [html.unescape(link) for link in re.findall(r'<a href="([^"]*)"', file.read_text("utf-8"))]


def read_files(directory):
    return {
        str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }

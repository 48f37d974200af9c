"""A MkDocs hook that appends each command's options to commands.md, from the program itself."""

import subprocess
import sys


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "commands.md":
        return markdown
    command = [sys.executable, "-m", "typer", "napari_strata.cli.commands", "utils", "docs", "--name", "napari-strata"]
    reference = subprocess.check_output(command, text=True)
    return markdown + "\n" + reference[reference.index("## `napari-strata ") :]

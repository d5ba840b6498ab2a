"""A Griffe extension that makes docstrings that are written for `help()` read as Markdown."""

import re

import griffe

# Under Args or Attributes, one entry may serve several names: "low, high: the ends".
_SHARED_ENTRY = re.compile(r"^    (\w+(?:, \w+)+): (.*(?:\n {8}.*)*)", re.MULTILINE)
# In formulas such as |x|_{V^-1} and a[i][j], these are not emphasis or links.
_MARKUP = re.compile(r"`[^`]*`|^ +\*+\w+:|((?<!\w)_|[*\[<])", re.MULTILINE)


def _one_entry_each(entry):
    return "\n".join(f"    {name}: {entry[2]}" for name in entry[1].split(", "))


def _escaped(match):
    return match[0] if not match[1] else "&lt;" if match[1] == "<" else f"\\{match[1]}"


def _outside_code_blocks(paragraph):
    return paragraph if paragraph.startswith("    ") else _MARKUP.sub(_escaped, paragraph)


class PlainDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            paragraphs = _SHARED_ENTRY.sub(_one_entry_each, obj.docstring.value).split("\n\n")
            obj.docstring.value = "\n\n".join(map(_outside_code_blocks, paragraphs))

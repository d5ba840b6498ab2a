"""MkDocs hooks that make a site of pages which are written to be read in the repository.

The site needs no network: formulas become MathML as it is built, and a file of the repository that
a page links to is copied in as text.
"""

import html
import posixpath
import re
from importlib.util import find_spec
from pathlib import Path

import reference
from latex2mathml.converter import convert
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
FROM_THE_ROOT = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
}
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+(?=[)#])")
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
# LaTeX that the converter does not know or sets badly, and what stands in for it.
STAND_INS = {r"\\arg\b": r"\\operatorname{arg}", r"\\[bB]ig(?=\\)": "", r"\\[lr]Vert": r"\\|"}
REMOTE = re.compile(r'<(?:script|img)\b[^>]*src="(?:https?:)?//|<link\b[^>]*href="(?:https?:)?//')


def on_files(files, config):
    font = Path(find_spec("ziamath").origin).parent / "fonts/STIXTwoMath-Regular.ttf"
    for uri, path in {"maths.ttf": font, "maths.css": ROOT / "scripts/manual/maths.css"}.items():
        files.append(File.generated(config, uri, abs_src_path=str(path)))
    for name, uri in FROM_THE_ROOT.items():
        files.append(File.generated(config, uri, abs_src_path=str(ROOT / name)))
    for page in files.documentation_pages():
        page.content_string = _with_links_on_the_site(page, files, config)
    for name, text in reference.pages(ROOT / "src").items():
        files.append(File.generated(config, f"reference/{name}.md", content=text))


def _with_links_on_the_site(page, files, config):
    folder = Path(page.abs_src_path).parent

    def moved(link):
        target = (folder / link[0]).resolve()
        name = target.relative_to(ROOT).as_posix()
        uri = FROM_THE_ROOT.get(name, name.removeprefix("docs/"))
        if uri == name and target.is_file():
            uri = f"repository/{name}.txt"
            if uri not in files.src_uris:
                files.append(File.generated(config, uri, abs_src_path=str(target)))
        return posixpath.relpath(uri, posixpath.dirname(page.src_uri) or ".")

    return LINK.sub(moved, page.content_string)


def on_page_content(content, page, **_):
    def mathml(formula):
        display = "block" if formula[1] == "div" else "inline"
        latex = html.unescape(formula[2])
        for command, stand_in in STAND_INS.items():
            latex = re.sub(command, stand_in, latex)
        markup = convert(latex, display=display)
        if unknown := re.search(r">(\\[^<]+)<", markup):
            raise PluginError(f"{page.file.src_uri}: no MathML for {unknown[1]}")
        return f'<div class="formula">{markup}</div>' if display == "block" else markup

    return FORMULA.sub(mathml, content)


def on_post_page(output, page, **_):
    if remote := REMOTE.search(output):
        raise PluginError(f"{page.file.src_uri} loads something from the network: {remote[0]}")

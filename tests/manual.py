"""Reads the manual: its pages' fenced blocks, commands, links and anchors."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in SOURCE.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# In a block that names no language, these start a command, and the rest is output.
UNMARKED = re.compile(r"(build/)?clustermark |(srun|sbatch|salloc|mpirun|make) |\./")
ASSIGNMENT = re.compile(r"\w+=")
KEYWORDS = {"do", "done", "then", "else", "fi", "if", "!"}
BUILT_IN = {"for", "[", "cd", "mkdir", "export", "echo", "exit"}


@dataclass
class Command:
    page: str
    words: list
    block: str

    def __str__(self):
        return " ".join(self.words)


def text(page):
    return (SOURCE / page).read_text(encoding="utf-8")


def blocks(page, *languages):
    return [body for _, language, body in FENCE.findall(text(page)) if language in languages]


def script(language, body):
    """The lines of a block that a user would type."""
    lines = body.replace("\\\n", " ").splitlines()
    if any(line.startswith("$ ") for line in lines):
        return [line[2:] for line in lines if line.startswith("$ ")]
    return lines if language in ("sh", "bash", "shell") else list(filter(UNMARKED.match, lines))


def simple_commands(line):
    """Each one's words, without redirections or the variables set before it."""
    for inner in re.findall(r"\$\((.*?)\)", line):
        yield from simple_commands(inner)
    line = re.sub(r"\$\(.*?\)|\d>&\d", "", line)
    lexer = shlex.shlex(line + " ;", posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = []
    for word in lexer:
        if word in (">", ">>", "<"):
            next(lexer)
        elif word in (";", "&&", "||", "|", "&"):
            yield from [words] if words and words[0] not in BUILT_IN else []
            words = []
        elif words or not (word in KEYWORDS or ASSIGNMENT.match(word)):
            words.append(word)


def commands(page):
    arrays = {}
    for _, language, body in FENCE.findall(text(page)):
        for line in script(language, body):
            line = re.sub(r"(^|\s)#.*", "", line).strip()
            line = re.sub(r'"\$\{(\w+)\[@]}"', lambda used: arrays[used[1]], line)
            if array := re.fullmatch(r"(\w+)=\((.*)\)", line):
                arrays[array[1]] = array[2]
            else:
                yield from (Command(page, words, body) for words in simple_commands(line))


def prose(page):
    return FENCE.sub("", text(page))


def links(page):
    return re.findall(r"]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))


def anchors(page):
    """As GitHub makes them."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        name = re.sub(r"]\(.*?\)|[^\w\- ]", "", heading.lower()).replace(" ", "-")
        found.append(f"{name}-{found.count(name)}" if name in found else name)
    return found

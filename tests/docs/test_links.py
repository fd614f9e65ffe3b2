"""Links within the repository. Links to other sites are not followed."""

import unittest
from urllib.parse import unquote, urlsplit

from markdown import ROOT, Document, documents, manual


class Links(unittest.TestCase):
    def test_every_link_and_anchor_resolves(self):
        broken = [
            f"{document.name}:{line}: {link}: {problem}"
            for document in documents()
            for line, link in document.links()
            if (problem := problem_of(document, link))
        ]
        self.assertFalse(broken, "\n" + "\n".join(broken))

    def test_the_index_lists_every_page(self):
        index = Document("docs/README.md")
        listed = {target_of(index, link) for _, link in index.links()} | {index.path}
        self.assertEqual([page.name for page in manual() if page.path not in listed], [])


def problem_of(document, link):
    parts = urlsplit(link)
    if parts.scheme:
        return None
    target = target_of(document, link)
    if not (target.exists() and target.is_relative_to(ROOT)):
        return "the repository has no such file"
    if parts.fragment and target.suffix != ".md":
        return "only a Markdown file has anchors"
    if parts.fragment and parts.fragment not in Document(target.relative_to(ROOT)).anchors():
        return "that page has no such heading"
    return None


def target_of(document, link):
    path = unquote(urlsplit(link).path)
    return (document.path.parent / path).resolve() if path else document.path

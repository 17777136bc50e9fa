"""Reads an HTML page back as its tags and its texts."""

from html.parser import HTMLParser
from typing import NamedTuple


class Tag(NamedTuple):
    name: str
    attributes: dict


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(Tag(tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, attribute):
        return [tag.attributes[attribute] for tag in self.tags if attribute in tag.attributes]

    def reads(self, *texts):
        return "\0".join(texts) in "\0".join(self.texts)

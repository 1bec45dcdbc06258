"""Show a docstring's example as code: without a heading, Markdown takes `>>>` for a quotation."""

import re

import griffe


class Examples(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring and "\nExamples\n---" not in obj.docstring.value:
            obj.docstring.value = re.sub(
                r"(?m)^>>>", "Examples\n--------\n>>>", obj.docstring.value, count=1
            )
